#include "runtime/kept_rows.hpp"

#include <algorithm>
#include <utility>

#include "runtime/residency.hpp"

namespace accsh::runtime {

KeptRows::KeptRows(Residency& residency, Memory& memory, Device& device, Convoy& convoy)
    : residency_(residency),
      memory_(memory),
      device_(device),
      convoy_(convoy),
      failures_seen_(device.failures()) {
  for (std::span<const Piece> rest = convoy.pieces; !rest.empty();) {
    Allocation* owner = rest.front().owner;
    const auto end = std::ranges::find_if(rest, [&](const Piece& piece) { return piece.owner != owner; });
    members_.push_back({{}, owner, {rest.begin(), end}});
    rest = {end, rest.end()};
  }
  memory_.watches.add(*this);
}

KeptRows::~KeptRows() {
  set_all(State::apart);
  memory_.watches.remove(*this);
}

void KeptRows::set(Member& member, State state) {
  const State before = std::exchange(member.state, state);
  if (before == state) return;
  if (state == State::apart) return memory_.watches.end(*member.allocation);
  if (before == State::apart) memory_.watches.begin(*member.allocation, member, *this);
  Watches::catch_accesses(*member.allocation, state == State::stale, true);
}

void KeptRows::set_one(Member& member, State state) {
  if (member.state == common_) exceptions_.push_back(&member);
  set(member, state);
}

void KeptRows::set_all(State state) {
  if (std::exchange(common_, state) != state) {
    for (Member& member : members_) set(member, state);
  }
  for (Member* member : exceptions_) set(*member, state);
  exceptions_.clear();
}

/// Stale rows have been tested, and whatever takes hold of one makes it an exception.
bool KeptRows::can_watch_all() {
  const auto is_private = [](const Member& member) {
    const Allocation& row = *member.allocation;
    return row.is_live && row.holds == 1 && !row.is_shown &&
           (row.origin == Origin::heap || row.extent() > largest_unwatched);
  };
  if (!memory_.watches.is_on()) return false;
  if (common_ != State::stale) return std::ranges::all_of(members_, is_private);
  return std::ranges::all_of(exceptions_, [&](const Member* member) { return is_private(*member); });
}

void KeptRows::arrive(bool is_replaced, bool needs_zeros) {
  if (std::exchange(failures_seen_, device_.failures()) != device_.failures()) give_up();
  is_on_device_ = true;
  is_replaced_ = is_replaced;
  needs_zeros_ = needs_zeros;
  if (common_ == State::apart) clear();
}

void KeptRows::leave() {
  needs_zeros_ = false;
  if (std::exchange(has_changed_, false)) give_up();
  is_on_device_ = is_replaced_ = false;
}

bool KeptRows::copy_in(const Site& site) {
  // Rows that agree can be held only to be read.
  if (!(common_ == State::agreed && exceptions_.empty()) && !can_watch_all()) return false;
  if (common_ == State::apart) {
    device_.transfer_all(Direction::upload, convoy_, queue_sync, site);
    if (can_watch_all()) set_all(State::agreed);
    return true;
  }
  std::vector<Piece> needed;
  std::uint64_t saved = convoy_.bytes;
  for (Member* member : exceptions_) {
    if (member->state != State::apart) continue;
    set(*member, State::agreed);
    needed.insert(needed.end(), member->pieces.begin(), member->pieces.end());
  }
  for (const Piece& piece : needed) saved -= piece.size;
  if (common_ == State::agreed) exceptions_.clear();
  if (!needed.empty()) device_.transfer(Direction::upload, needed, queue_sync, site);
  residency_.tell_of_saving(Direction::upload, site, saved);
  return true;
}

bool KeptRows::copy_out(const Site& site) {
  clear();
  has_changed_ = false;
  if (!can_watch_all()) {
    set_all(State::apart);
    return false;
  }
  set_all(State::stale);
  site_ = &site;
  residency_.tell_of_saving(Direction::download, site, convoy_.bytes);
  return true;
}

void KeptRows::before_launch(bool may_write) {
  if (!may_write && !needs_zeros_) return;
  if (!is_replaced_) return give_up();
  has_changed_ = true;
  clear();
}

void KeptRows::clear() {
  if (!std::exchange(needs_zeros_, false)) return;
  const Piece &first = convoy_.pieces.front(), &last = convoy_.pieces.back();
  device_.clear(first.device, last.device + last.size - first.device);
}

void KeptRows::give_up() {
  fetch_all();
  set_all(State::apart);
  clear();
}

/// A host that uses a few rows gets only those. Each costs about as much as moving this many bytes.
bool KeptRows::is_time_for_all() {
  constexpr std::uint64_t cost_of_row = 1 << 20;
  return exceptions_.size() > convoy_.bytes / cost_of_row;
}

void KeptRows::fetch(Member& member) {
  if (member.state != State::stale) return;
  if (is_time_for_all()) return fetch_all();
  std::vector<Piece> pieces(member.pieces.begin(), member.pieces.end());
  if (residency_.bring_back(pieces, *site_)) set_one(member, State::agreed);
}

void KeptRows::fetch_all() {
  if (common_ != State::stale) return;
  if (exceptions_.empty()) {
    if (residency_.bring_back(convoy_, *site_)) set_all(State::agreed);
    return;
  }
  std::vector<Piece> pieces;
  for (const Member& member : members_) {
    if (member.state == State::stale) pieces.insert(pieces.end(), member.pieces.begin(), member.pieces.end());
  }
  if (!residency_.bring_back(pieces, *site_)) return;
  common_ = State::agreed;
  for (Member& member : members_) {
    if (member.state == State::stale) set(member, State::agreed);
  }
}

void KeptRows::before_access(Allocation& allocation, AddressRange /*range*/, bool for_writing) {
  Member& member = *static_cast<Member*>(allocation.watch);
  fetch(member);
  if (!for_writing) return;
  is_time_for_all() ? give_up() : set_one(member, State::apart);
}

void KeptRows::report() { residency_.report(); }

void KeptRows::unwatch(Allocation& allocation, bool is_ending) {
  Member& member = *static_cast<Member*>(allocation.watch);
  if (!is_ending) fetch(member);
  set_one(member, State::apart);
}

void KeptRows::unwatch_all(bool only_shared) {
  if (!only_shared) give_up();
}

/// The device then frees what is set aside.
bool KeptRows::make_room() {
  if (!is_on_device_) give_up();
  return false;
}

}  // namespace accsh::runtime
