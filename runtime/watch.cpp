#include "runtime/watch.hpp"

#include "runtime/memory.hpp"

namespace accsh::runtime {

void Watches::set_on(bool is_on) {
  if (!is_on) end_all();
  is_on_ = is_on;
}

void Watches::add(Watcher& watcher) {
  const std::scoped_lock lock(mutex_);
  watchers_.push_back(&watcher);
}

void Watches::remove(Watcher& watcher) {
  const std::scoped_lock lock(mutex_);
  std::erase(watchers_, &watcher);
}

void Watches::begin(Allocation& allocation, Watch& watch, Watcher& watcher) {
  watch = {&watcher, allocation.size, allocation.writable_size != 0,
           allocation.is_bundled ? allocation.bundle : nullptr};
  allocation.watch = &watch;
  allocation.is_watched = true;
  ++count_;
}

void Watches::end(Allocation& allocation) {
  catch_accesses(allocation, false, false);
  allocation.bundle = allocation.watch->bundle;
  allocation.is_watched = false;
  --count_;
}

void Watches::catch_accesses(Allocation& allocation, bool reads, bool writes) {
  const Watch& watch = *allocation.watch;
  allocation.size = reads ? 0 : watch.size;
  allocation.writable_size = reads || writes || !watch.is_writable ? 0 : watch.size;
}

void Watches::unwatch_all(bool only_shared) {
  if (count_ == 0) return;
  for (Watcher* watcher : watchers_) watcher->unwatch_all(only_shared);
}

bool Watches::make_room() {
  bool had_any = false;
  if (count_ == 0 || device_calls_ != 0) return false;
  for (Watcher* watcher : watchers_) had_any |= watcher->make_room();
  return had_any;
}

void before_host_access(Allocation& allocation, Address start, std::uint64_t bytes, bool for_writing) {
  if (allocation.is_watched && !Pointer{start, &allocation}.passes_check(bytes, for_writing))
    allocation.watch->watcher->before_access(allocation, {start, start + bytes}, for_writing);
}

void unwatch(Allocation& allocation) {
  if (allocation.is_watched) allocation.watch->watcher->unwatch(allocation, false);
}

bool resume_access(Address address, const Bounds* bounds, std::uint64_t bytes, bool for_writing) {
  const Pointer pointer{address, bounds};
  // Compiled code may have read the sizes before an earlier access restored them.
  if (pointer.passes_check(bytes, for_writing)) return true;
  Allocation* allocation = allocation_of(pointer);
  if (allocation == nullptr || !allocation->is_watched || !lies_within(pointer, bytes) ||
      (for_writing && allocation->is_read_only())) {
    return false;
  }
  Watcher& watcher = *allocation->watch->watcher;
  watcher.before_access(*allocation, {address, address + bytes}, for_writing);
  watcher.report();
  return true;
}

}  // namespace accsh::runtime
