#include "shell/trace.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>

#include "shell/command_line.hpp"

namespace accsh::shell {
namespace {

constexpr std::string_view opening = R"({"traceEvents":[)";

/// `accsh --trace script.acc`, with the trace's name forgotten, must not cost the script.
bool holds_other_text(const std::string& path) {
  std::error_code absent;
  if (!std::filesystem::is_regular_file(path, absent)) return false;
  char first = '{';
  std::ifstream(path) >> first;
  return first != '{' && first != '[' && !path.ends_with(".json");
}

std::string group_name(const Event& event) {
  if (event.what == Event::What::region) return "script";
  return fmt::format("{} {}", event.device, event.device_number);
}

std::string row_name(const Event& event) {
  if (event.what == Event::What::region) return fmt::format("thread {}", event.thread);
  const std::string queue = event.queue ? fmt::format("queue {}", *event.queue) : "synchronous";
  // The host's cores take work from several threads at once, whatever its queue.
  return event.thread == 0 || event.device == "gpu" ? queue
                                                    : fmt::format("{}, thread {}", queue, event.thread);
}

}  // namespace

Trace::Trace(std::string path) : path_(std::move(path)) {
  if (holds_other_text(path_))
    throw UsageError(
        fmt::format("--trace would overwrite '{}', which is no trace; name another file", path_));
  file_.open(path_);
  file_ << opening;
  check();
}

void Trace::add(Event event) {
  Row& row = row_of(event);
  if (event.what != Event::What::region) {
    // A queue does one thing at a time, but a GPU's times are rounded, and viewers drop slices that overlap.
    event.start = std::max(event.start, row.end);
    row.end = event.start + event.seconds;
  }
  write(trace_slice(event, row.track));
}

void Trace::close() {
  file_ << "\n]}\n";
  file_.close();
  check();
}

Trace::Row& Trace::row_of(const Event& event) {
  const auto [group, is_new_group] =
      groups_.try_emplace(group_name(event), static_cast<int>(groups_.size()) + 1);
  if (is_new_group) write(trace_group_name(group->second, group->first));

  // Viewers take a row whose number is that of a group for its main thread.
  constexpr int first_row = 1000;
  const Track track{group->second, first_row + static_cast<int>(rows_.size())};
  const auto [row, is_new_row] = rows_.try_emplace({group->second, row_name(event)}, Row{track});
  if (is_new_row) write(trace_row_name(track, row->first.second));
  return row->second;
}

void Trace::write(const std::string& entry) {
  file_ << (std::exchange(has_entries_, true) ? ",\n" : "\n") << entry;
}

void Trace::check() const {
  if (!file_)
    throw UsageError(fmt::format("the trace cannot be written to '{}': {}", path_, std::strerror(errno)));
}

}  // namespace accsh::shell
