#include "check/handoffs.hpp"

#include <algorithm>
#include <ranges>

namespace accsh::check {

void Handoffs::release(std::uint64_t address) {
  if (!has_flags_ || !timeline_.in_work()) return;
  Flag& flag = flags_[address];
  flag.releases.push_back(timeline_.step());
  if (!acquisitions_.empty() && acquisitions_.back().time >= timeline_.iteration())
    flag.relay = timeline_.now();
}

void Handoffs::acquire(std::uint64_t address) {
  const auto found = flags_.find(address);
  if (found == flags_.end()) return;
  const Flag& flag = found->second;
  if (!acquisitions_.empty() && acquisitions_.back().flag == &flag) acquisitions_.pop_back();
  acquisitions_.push_back({&flag, timeline_.now(), flag.relay});
}

bool Handoffs::orders(Time access, const Loop& loop) const {
  for (const Acquisition& acquired : std::views::reverse(acquisitions_)) {
    if (acquired.time < loop.iteration) break;
    if (access < acquired.relay) return true;
    const auto release = std::ranges::upper_bound(acquired.flag->releases, access);
    if (release != acquired.flag->releases.end() && *release <= acquired.time &&
        loop.index_at(*release) == loop.index_at(access))
      return true;
  }
  return false;
}

void Handoffs::clear() {
  if (flags_.empty()) return;
  flags_.clear();
  acquisitions_.clear();
}

}  // namespace accsh::check
