#include "runtime/listener.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace accsh::runtime {
namespace {

std::string grid_of(const Activity& launch) {
  const auto [x, y, z] = launch.grid;
  if (z > 1) return fmt::format("{}x{}x{}", x, y, z);
  return y > 1 ? fmt::format("{}x{}", x, y) : fmt::format("{}", x);
}

std::string block_of(const Activity& launch) {
  return launch.workers > 1 ? fmt::format("{}x{}", launch.lanes, launch.workers)
                            : fmt::format("{}", launch.lanes);
}

std::string describe(const Activity& activity) {
  if (activity.what == Activity::What::launch) {
    return fmt::format(
        "launch function={} device={} num_gangs={} num_workers={} vector_length={} grid={} block={}",
        activity.site->name, activity.device, activity.grid[0] * activity.grid[1] * activity.grid[2],
        activity.workers, activity.lanes, grid_of(activity), block_of(activity));
  }
  return fmt::format("{} variable={} device={} bytes={}",
                     activity.what == Activity::What::upload ? "upload" : "download", activity.site->name,
                     activity.device, activity.bytes);
}

}  // namespace

std::string Reporter::place(Location where) const {
  return where ? fmt::format("{}:{}", sources_.file(where.file).name, where.line) : "accsh";
}

void Reporter::issued(const Activity& activity) {
  if (!notify_) return;
  const std::string queue = activity.queue == queue_sync ? "" : fmt::format(" queue={}", activity.queue);
  notify_(fmt::format("{}: {}{}\n", place(activity.site->where), describe(activity), queue));
}

void Reporter::finished(const Activity& activity, double seconds) {
  const Location where = activity.site->where;
  Line& line = lines_[{where.file, where.line}];
  line.where = where;
  if (activity.what == Activity::What::launch) line.function = activity.site->name;
  Total& total = line.totals[static_cast<std::size_t>(activity.what)];
  ++total.count;
  total.bytes += activity.bytes;
  total.seconds += seconds;
  total.longest = std::max(total.longest, seconds);
  total.last = activity;
}

std::string Reporter::profile() const {
  if (lines_.empty()) return "profile: no kernel ran and no data moved\n";
  std::string text;
  double kernel_seconds = 0, transfer_seconds = 0;
  for (const auto& [key, line] : lines_) {
    text += fmt::format("{}{}\n", place(line.where), line.function.empty() ? "" : ", in " + line.function);
    const auto& [launches, uploads, downloads] = line.totals;
    if (launches.count != 0) {
      text += fmt::format("  launches  {:>8}  {:>12.3f} ms  longest {:.3f} ms, on {}, grid {}, block {}\n",
                          launches.count, 1e3 * launches.seconds, 1e3 * launches.longest,
                          launches.last.device, grid_of(launches.last), block_of(launches.last));
    }
    for (const Total* moves : {&uploads, &downloads}) {
      if (moves->count == 0) continue;
      text +=
          fmt::format("  {:<9} {:>8}  {:>12.3f} ms  {} bytes\n", moves == &uploads ? "uploads" : "downloads",
                      moves->count, 1e3 * moves->seconds, moves->bytes);
    }
    kernel_seconds += launches.seconds;
    transfer_seconds += uploads.seconds + downloads.seconds;
  }
  return fmt::format("profile: {:.3f} ms in kernels, {:.3f} ms in transfers\n{}", 1e3 * kernel_seconds,
                     1e3 * transfer_seconds, text);
}

}  // namespace accsh::runtime
