#include "stdlib/progress.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <utility>

#include "stdlib/checked.hpp"
#include "stdlib/state.hpp"

namespace accsh::stdlib {
namespace {

/// A loop that ends within the first pause shows nothing.
constexpr std::chrono::milliseconds first_pause{300}, later_pause{100};
constexpr std::string_view erase_line = "\r\x1b[K";

bool has_dumb_terminal() {
  const char* name = std::getenv("TERM");
  return name != nullptr && name == std::string_view("dumb");
}

std::size_t terminal_width() {
  winsize size{};
  return ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col != 0 ? size.ws_col : 80;
}

std::string clock_text(double seconds) {
  const auto whole = static_cast<std::int64_t>(std::min(seconds, 1e9));
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

/// It stops short of the last column, as a line that has wrapped cannot be erased.
std::string bar_line(double share, std::string_view figures) {
  constexpr std::size_t longest = 30, frame = 8;
  const std::size_t room = terminal_width() - 1;
  const std::size_t cells = std::min(longest, room - std::min(room, frame + figures.size()));
  const std::string filled(static_cast<std::size_t>(share * static_cast<double>(cells)), '#');
  return fmt::format("{:3}% [{:.<{}}] {}", static_cast<int>(100 * share), filled, cells, figures)
      .substr(0, room);
}

void write_to_terminal(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }

}  // namespace

ProgressBar::ProgressBar(bool may_show) {
  if (may_show && ::isatty(STDERR_FILENO) != 0 && !has_dumb_terminal())
    is_terminal_ = {false, ::isatty(STDOUT_FILENO) != 0, true};
}

bool ProgressBar::is_due(std::int64_t done, std::int64_t total) {
  return is_terminal_[STDERR_FILENO] && (done >= total || total != total_ || Clock::now() >= due_.load());
}

void ProgressBar::update(std::int64_t done, std::int64_t total) {
  const std::scoped_lock lock(mutex_);
  if (done >= total || total <= 0) {
    total_ = 0;
    return erase();
  }
  const Clock::time_point now = Clock::now();
  done = std::max<std::int64_t>(done, 0);
  const bool has_gone_back = done < std::exchange(last_, done);
  if (total_.exchange(total) != total || (has_gone_back && done <= first_)) {
    erase();
    start_ = now;
    first_ = done;
    due_ = now + first_pause;
    return;
  }
  due_ = now + later_pause;
  if (is_mid_line_) return;
  const double seconds = std::chrono::duration<double>(now - start_).count();
  std::string figures = fmt::format("{}/{}  {}", done, total, clock_text(seconds));
  if (done > first_) {
    const double pace = seconds / static_cast<double>(done - first_);
    figures += fmt::format(", {} left", clock_text(pace * static_cast<double>(total - done)));
  }
  const double share = static_cast<double>(done) / static_cast<double>(total);
  write_to_terminal(fmt::format("\r{}\x1b[K", bar_line(share, figures)));
  is_shown_ = true;
}

void ProgressBar::yield_to(int descriptor, std::string_view text) {
  if (!is_terminal_.at(static_cast<std::size_t>(descriptor))) return;
  const std::scoped_lock lock(mutex_);
  is_mid_line_ = !text.ends_with('\n');
  if (is_shown_) due_ = Clock::now();
  erase();
}

void ProgressBar::hide() {
  if (!is_terminal_[STDERR_FILENO]) return;
  const std::scoped_lock lock(mutex_);
  erase();
}

void ProgressBar::erase() {
  if (std::exchange(is_shown_, false)) write_to_terminal(erase_line);
}

void add_progress(Table& table) {
  // To wait for the device at every step would slow down a loop of small kernels.
  table.unobserving("void accsh_progress(long, long);",
                    [](Call& call, std::int64_t done, std::int64_t total) {
                      ProgressBar& bar = state_of(call).progress;
                      if (!bar.is_due(done, total)) return;
                      catch_up(call);
                      bar.update(done, total);
                    });
}

}  // namespace accsh::stdlib
