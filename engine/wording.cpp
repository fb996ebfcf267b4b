#include "engine/wording.hpp"

#include <fmt/core.h>

namespace accsh::engine {

std::string line_of(const Place& place) {
  return place.line == 0 ? "accsh" : fmt::format("{}:{}", place.file, place.line);
}

std::string device_of(const Event& work) {
  return work.device_number == 0 ? work.device : fmt::format("{}:{}", work.device, work.device_number);
}

std::string grid_of(const Event& launch) {
  const auto [x, y, z] = launch.gangs;
  if (z > 1) return fmt::format("{}x{}x{}", x, y, z);
  return y > 1 ? fmt::format("{}x{}", x, y) : fmt::format("{}", x);
}

std::string block_of(const Event& launch) {
  return launch.workers > 1 ? fmt::format("{}x{}", launch.lanes, launch.workers)
                            : fmt::format("{}", launch.lanes);
}

std::string grouped(std::uint64_t number) {
  return number < 1000 ? fmt::format("{}", number)
                       : fmt::format("{},{:03}", grouped(number / 1000), number % 1000);
}

std::string counted(std::uint64_t count, std::string_view thing) {
  return fmt::format("{} {}{}", grouped(count), thing, count == 1 ? "" : "s");
}

std::string milliseconds(double seconds) { return fmt::format("{:.3f} ms", 1e3 * seconds); }

}  // namespace accsh::engine
