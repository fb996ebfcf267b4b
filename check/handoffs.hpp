// The order that a flag makes within a kernel: what an iteration or a gang did before its atomic write comes
// before what another does once it has tested that place atomically.
#pragma once

#include <unordered_map>
#include <vector>

#include "check/timeline.hpp"

namespace accsh::check {

class Handoffs {
 public:
  explicit Handoffs(Timeline& timeline) : timeline_(timeline) {}

  /// Until some code is known to test a flag, atomic writes cost nothing here.
  void expect_flags() { has_flags_ = true; }

  void release(std::uint64_t address);
  void acquire(std::uint64_t address);

  /// Whether an access in an earlier iteration of `loop` comes before the present one after all.
  [[nodiscard]] bool orders(Time access, const Loop& loop) const;

  /// When a kernel has ended.
  void clear();

 private:
  struct Flag {
    std::vector<Time> releases;
    /// The latest by one that had itself acquired a flag. It is taken to hand on all that came before.
    Time relay = 0;
  };
  struct Acquisition {
    const Flag* flag;
    Time time, relay;
  };

  Timeline& timeline_;
  bool has_flags_ = false;
  std::unordered_map<std::uint64_t, Flag> flags_;
  std::vector<Acquisition> acquisitions_;
};

}  // namespace accsh::check
