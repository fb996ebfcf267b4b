// One GPU as the driver sees it: its primary context, and the errors of calls to it.
#pragma once

#include <string_view>

#include "runtime/cuda_driver.hpp"
#include "support/source.hpp"

namespace accsh::runtime::gpu {

/// The primary context is shared with any CUDA code of the host program, so it is retained, never reset.
class Card {
 public:
  Card(const CudaDriver& table, int ordinal);
  ~Card();
  Card(const Card&) = delete;
  Card& operator=(const Card&) = delete;

  /// Throws a fault at `where` unless the result is success. `action` completes "the GPU could not ...".
  void check(cuda::Result result, std::string_view action) const {
    if (result != cuda::success) fail(result, action);
  }

  /// How many faults `check` has thrown. After one, no work that was under way can be counted on.
  [[nodiscard]] std::uint64_t failures() const { return failures_; }

  /// Throws a `no-device` fault if it is too old for the kernels, or too full to load one.
  void require_usable(int ordinal) const;

  [[nodiscard]] int attribute(int which) const;

  /// Its compute capability, such as 90.
  [[nodiscard]] int architecture() const {
    return 10 * attribute(cuda::capability_major) + attribute(cuda::capability_minor);
  }

  /// How many threads it can hold at once. The driver gives each of them a whole stack.
  [[nodiscard]] std::uint64_t resident_threads() const {
    return std::int64_t{attribute(cuda::multiprocessor_count)} * attribute(cuda::threads_per_multiprocessor);
  }
  [[nodiscard]] int device() const { return device_; }
  [[nodiscard]] cuda::Context context() const { return context_; }

  const CudaDriver& driver;
  Location where;  ///< Of the latest directive.

 private:
  friend class Current;

  [[noreturn]] void fail(cuda::Result result, std::string_view action) const;

  int device_ = 0;
  cuda::Context context_ = nullptr;
  mutable std::uint64_t failures_ = 0;
};

/// Makes a card's context the calling thread's, and then gives the thread back the one that it had.
class Current {
 public:
  explicit Current(const Card& card) noexcept
      : card_(card), is_pushed_(card.driver.push_context(card.context_) == cuda::success) {}
  ~Current() {
    cuda::Context popped = nullptr;
    if (is_pushed_) card_.driver.pop_context(&popped);
  }
  Current(const Current&) = delete;
  Current& operator=(const Current&) = delete;

 private:
  const Card& card_;
  bool is_pushed_;
};

}  // namespace accsh::runtime::gpu
