// The parallel loops that are under way, and when each of their iterations began.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "plan/check_marks.hpp"
#include "support/source.hpp"

namespace accsh::check {

/// The checker runs one thing at a time. Its clock steps wherever two things that may run at once meet.
using Time = std::uint64_t;

using plan::check_mark::Sharing;

struct LoopSite {
  Site site;  ///< The directive, and the name of the index.
  Sharing sharing = Sharing::all_levels;
  bool is_openmp = false;

  // Of `lanes`:
  std::uint32_t safe_length = 0;
  std::vector<std::string> carried;  ///< The scalars that an iteration may take from the one before.
};

/// One run of a parallel loop, or the gangs of one launch.
class Loop {
 public:
  void start(const LoopSite* loop, Time now, Time unshared_since) {
    site = loop;
    begin = iteration = now;
    private_since = unshared_since;
    stretches_.clear();
  }

  void next_iteration(Time now, std::int64_t index) {
    const auto step = static_cast<std::uint64_t>(index) - static_cast<std::uint64_t>(index_);
    Stretch* last = stretches_.empty() ? nullptr : &stretches_.back();
    if (last != nullptr && last->duration == 0) {
      last->duration = now - iteration;
      last->step = step;
    }
    if (last != nullptr && last->duration == now - iteration && last->step == step) {
      ++last->steps;
    } else {
      stretches_.push_back({now, index});
    }
    iteration = now;
    index_ = index;
    step_ = step;
  }

  /// The index of the iteration that was running at a time since `begin`.
  [[nodiscard]] std::int64_t index_at(Time time) const;
  /// For an index with one step throughout.
  [[nodiscard]] std::uint64_t iterations_since(Time time) const;

  const LoopSite* site = nullptr;  ///< Null for gangs.
  Time begin = 0, iteration = 0, end = 0;
  Time private_since = 0;  ///< No two iterations that run at once share memory that was made since then.

 private:
  /// Iterations that are evenly spaced, so that a regular loop needs no memory for each.
  struct Stretch {
    Time begin = 0;
    std::int64_t index = 0;
    Time duration = 0;
    std::uint64_t step = 0, steps = 0;
  };

  std::vector<Stretch> stretches_;
  std::int64_t index_ = 0;
  std::uint64_t step_ = 0;
};

/// Keeps the memory of a loop that has ended for the next one.
class LoopStack {
 public:
  Loop& push() { return depth_++ == loops_.size() ? loops_.emplace_back() : loops_[depth_ - 1]; }
  void pop() { --depth_; }
  void clear() { depth_ = 0; }

  [[nodiscard]] bool empty() const { return depth_ == 0; }
  [[nodiscard]] Loop& innermost() { return loops_[depth_ - 1]; }
  [[nodiscard]] std::span<const Loop> all() const { return {loops_.data(), depth_}; }  ///< Outermost first.

 private:
  std::vector<Loop> loops_;
  std::size_t depth_ = 0;
};

}  // namespace accsh::check
