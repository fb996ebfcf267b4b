// The allocator's bundles: many allocations that are held, and watched, as one.

#include <span>

#include "runtime/memory.hpp"

namespace accsh::runtime {

bool Memory::tie(Bundle& bundle) {
  const std::scoped_lock lock(mutex_);
  for (std::size_t count = 0; count < bundle.members.size(); ++count) {
    Allocation& member = *bundle.members[count];
    disturb(member);
    if (member.holds != 0 || member.is_watched || !member.set_is_bundled()) {
      loosen(bundle, count);
      return false;
    }
    member.holds = 1;
    member.bundle = &bundle;
  }
  bundle.state = Bundle::State::in_use;
  return true;
}

void Memory::untie(Bundle& bundle) {
  const std::scoped_lock lock(mutex_);
  if (bundle.state != Bundle::State::loose) loosen(bundle, bundle.members.size());
}

Bundle::State Memory::state_of(const Bundle& bundle) {
  const std::scoped_lock lock(mutex_);
  return bundle.state;
}

bool Memory::is_tied(const Allocation& allocation) {
  if (!allocation.is_bundled) return false;
  const std::scoped_lock lock(mutex_);
  return allocation.is_bundled &&
         (!allocation.is_live || allocation.own_bundle()->state != Bundle::State::resting);
}

bool Memory::change(Bundle& bundle, Bundle::State from, Bundle::State to) {
  const std::scoped_lock lock(mutex_);
  if (bundle.state != from) return false;
  bundle.state = to;
  return true;
}

/// Loosens the bundle in which the allocation rests, if there is one.
void Memory::disturb(const Allocation& allocation) {
  if (!allocation.is_bundled || !allocation.is_live) return;
  Bundle& bundle = *allocation.own_bundle();
  if (bundle.state == Bundle::State::resting) loosen(bundle, bundle.members.size());
}

/// Lets go of the first `count` members, which are all that it holds.
void Memory::loosen(Bundle& bundle, std::size_t count) {
  for (Allocation* member : std::span(bundle.members).first(count)) {
    member->is_bundled = false;
    let_go(*member);
  }
  bundle.state = Bundle::State::loose;
}

}  // namespace accsh::runtime
