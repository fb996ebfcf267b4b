// Fails each call of the CUDA driver in turn.

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "engine/tooling.hpp"
#include "tests/catch.hpp"
#include "tests/failure/faulty_driver.hpp"
#include "tests/failure/trial.hpp"
#include "tests/simt/emulator.hpp"

namespace accsh::testing {
namespace {

constexpr runtime::cuda::Result unknown_error = 999;

/// An engine that cannot be made has failed as a job does.
void attempt(const Job& job, std::uint64_t failing_call, runtime::cuda::Result result) {
  FaultyDriver& driver = FaultyDriver::instance();
  const std::set<std::string> excuses{"device", "no-device", "out-of-memory"};
  simt::driver().set_limit(runtime::cuda::limit_stack_size, 1024);
  driver.fail_call(failing_call, result);
  try {
    Trial trial(Device::gpu, &FaultyDriver::table());
    const std::string outcome = trial.run(job);
    INFO(fmt::format("call {} ({}) failed with {}: {}", failing_call, driver.failed, result, trial.report));
    CHECK((outcome == job.outcome || (excuses.contains(outcome) && !driver.failed.empty())));
    if (!driver.failed.empty()) CHECK(trial.run(job) == job.outcome);
  } catch (const Error& error) {
    INFO(error.what());
    CHECK(error.kind() == "no-device");
  }
  INFO(fmt::format("call {} ({}) failed with {}", failing_call, driver.failed, result));
  CHECK(driver.take_leaks().empty());
}

TEST_CASE(
    "a failed call of the driver gives an error or no harm, leaks nothing, and leaves the engine usable") {
  FaultyDriver& driver = FaultyDriver::instance();
  for (const Job& job : jobs) {
    INFO(job.function);
    attempt(job, 0, runtime::cuda::success);
    const std::uint64_t calls = driver.calls;
    for (std::uint64_t call = 1; call <= calls; ++call) {
      attempt(job, call, unknown_error);
      if (driver.failed.starts_with("allocate")) attempt(job, call, runtime::cuda::out_of_memory);
    }
  }

  // The jobs reach all of the driver but what only memory of the host program's needs.
  constexpr std::size_t functions = sizeof(runtime::CudaDriver) / sizeof(void*);
  const std::set<std::string> unreached{"error_text", "pointer_attribute"};
  CHECK(driver.calls_by_name.size() + unreached.size() == functions);
}

TEST_CASE("an engine never lowers the stack that another user of the GPU has asked for") {
  const runtime::CudaDriver& driver = simt::driver();
  constexpr std::size_t asked = 400 << 10;
  driver.set_limit(runtime::cuda::limit_stack_size, asked);
  const Job& recursive = *std::ranges::find(jobs, "pointers", &Job::function);
  CHECK(Trial(Device::gpu, &driver).run(recursive) == recursive.outcome);
  std::size_t stack = 0;
  driver.get_limit(&stack, runtime::cuda::limit_stack_size);
  CHECK(stack == asked);
}

}  // namespace
}  // namespace accsh::testing
