// The emulated GPU behind a driver that fails one chosen call, and keeps count of all that it hands out.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "runtime/cuda_driver.hpp"

namespace accsh::testing {

/// The driver's functions take no handle, so like a real driver's this state belongs to the process.
struct FaultyDriver {
  static FaultyDriver& instance();
  static const runtime::CudaDriver& table();

  /// Whether this thread is in one of its functions.
  static bool& is_inside();

  /// Starts the count of calls again. The call of this number, from 1, fails with `result`; 0: none does.
  void fail_call(std::uint64_t number, runtime::cuda::Result result);

  /// What has been handed out and not given back since this was last asked; empty if all is well.
  [[nodiscard]] std::string take_leaks();

  std::uint64_t calls = 0;
  std::uint64_t failing_call = 0;
  runtime::cuda::Result failure = runtime::cuda::success;
  std::string failed;  ///< The name of the function that has failed.
  std::map<std::string, std::uint64_t> calls_by_name;
  std::map<std::string, std::int64_t> held;
};

}  // namespace accsh::testing
