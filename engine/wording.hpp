// How the reports of a run write places, shapes, counts and times.
#pragma once

#include <accsh/reports.hpp>
#include <cstdint>
#include <string>
#include <string_view>

namespace accsh::engine {

std::string line_of(const Place& place);   ///< `file:line`
std::string device_of(const Event& work);  ///< `gpu`, and `gpu:1` for any but the first.
std::string grid_of(const Event& launch);  ///< `64x8`
std::string block_of(const Event& launch);

std::string grouped(std::uint64_t number);                         ///< `1,000`
std::string counted(std::uint64_t count, std::string_view thing);  ///< `1 time`, `1,000 times`
std::string milliseconds(double seconds);                          ///< `1.250 ms`

}  // namespace accsh::engine
