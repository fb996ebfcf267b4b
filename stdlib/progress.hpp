// The progress bar of `accsh_progress`. It has the last line of the terminal while nothing else is written.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <mutex>
#include <string_view>

namespace accsh::stdlib {

/// Any thread may call it.
class ProgressBar {
 public:
  /// It shows only if `may_show`, and standard error is a terminal.
  explicit ProgressBar(bool may_show);
  ~ProgressBar() { hide(); }
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  /// Whether `update` has anything to do. This is all that most steps cost.
  [[nodiscard]] bool is_due(std::int64_t done, std::int64_t total);
  void update(std::int64_t done, std::int64_t total);

  /// Makes way for `text`, which is about to be written to standard output or error.
  void yield_to(int descriptor, std::string_view text);

  /// Takes the bar away until the next step.
  void hide();

 private:
  using Clock = std::chrono::steady_clock;

  void erase();

  std::array<bool, 3> is_terminal_{};  ///< By descriptor. All are false if the bar can never show.
  std::atomic<Clock::time_point> due_{};
  std::atomic<std::int64_t> total_ = 0;  ///< 0 between loops.

  std::mutex mutex_;  ///< Guards the rest.
  Clock::time_point start_;
  std::int64_t first_ = 0, last_ = 0;  ///< What was done at the start, and at the last update.
  bool is_shown_ = false;
  bool is_mid_line_ = false;  ///< The script's own text is on the line that the bar would take.
};

}  // namespace accsh::stdlib
