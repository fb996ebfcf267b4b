#include "check/marks.hpp"

#include <limits>

namespace accsh::check {
namespace {

/// Leaves a number for each cause.
constexpr std::size_t most_histories = std::numeric_limits<Mark>::max() - 8;

}  // namespace

Mark Marks::mark_for(const History& history) {
  if (const auto known = marks_.find(history); known != marks_.end()) return known->second;
  const bool has_room = histories_.size() < most_histories;
  const auto [entry, is_new] = marks_.try_emplace(has_room ? history : History{.cause = history.cause},
                                                  static_cast<Mark>(histories_.size() + 1));
  if (is_new) histories_.push_back(&entry->first);
  return entry->second;
}

Mark Marks::moved(Mark mark, const Site& clause) {
  if (mark == clean || (*this)[mark].moved_by) return mark;
  History history = (*this)[mark];
  history.moved_by = Spot::of(clause);
  return mark_for(history);
}

Mark Marks::attached(Mark mark) {
  History history = (*this)[mark];
  history.is_attached = true;
  return mark_for(history);
}

Mark Marks::copied(Mark mark, const Site& read, Standing original) {
  if (mark == clean || (*this)[mark].copied_at || read.name.empty()) return mark;
  History history = (*this)[mark];
  history.copied_at = Spot::of(read);
  history.original = original;
  return mark_for(history);
}

}  // namespace accsh::check
