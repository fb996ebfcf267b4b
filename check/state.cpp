#include "check/state.hpp"

#include "runtime/present_table.hpp"

namespace accsh::check {

using runtime::Origin;

void State::allocated(const runtime::Allocation& allocation) {
  const bool is_unset = allocation.origin == Origin::heap || allocation.origin == Origin::device;
  Mark mark = clean;
  if (is_unset && allocation.site != nullptr)
    mark =
        inspector.marks.mark_for({.cause = History::Cause::allocated, .origin = Spot::of(*allocation.site)});
  inspector.shadow_of(allocation).reset(mark, inspector.timeline.now());
}

void State::released(const runtime::Allocation& allocation) { inspector.shadow_of(allocation).end(); }

void State::mapped(const runtime::Mapping& mapping) {
  Shadow& host = inspector.shadow_of(*mapping.allocation);
  Shadow& device = inspector.shadow_of(*mapping.block);
  const std::uint64_t host_offset = mapping.host - mapping.allocation->base;
  const std::uint64_t device_offset = mapping.device - mapping.block->base;
  host.add_twin({host_offset, mapping.size, &device, device_offset});
  device.add_twin({device_offset, mapping.size, &host, host_offset});

  History history{.cause = History::Cause::mapped, .origin = Spot::of(*mapping.site)};
  const auto clause = clauses_.find(mapping.site);
  if (clause != clauses_.end()) history.action = clause->second.action;
  host.last_mapping = device.last_mapping = inspector.marks.mark_for(history);
  if (mapping.is_borrowed) return;
  const bool is_zeroed = clause != clauses_.end() && clause->second.zero;
  device.set_mark(device_offset, mapping.size, is_zeroed ? clean : device.last_mapping);
}

void State::unmapped(const runtime::Mapping& mapping) {
  Shadow& host = inspector.shadow_of(*mapping.allocation);
  Shadow& device = inspector.shadow_of(*mapping.block);
  host.remove_twin(mapping.host - mapping.allocation->base, device);
  device.remove_twin(mapping.device - mapping.block->base, host);
}

void State::begin_work(const runtime::Device& device, std::int64_t queue) {
  inspector.timeline.begin_work(device, queue);
}

void State::end_work() {
  inspector.timeline.end_work();
  channel.kernel_arguments = {};
}

void State::ordered(const runtime::Device& device, std::int64_t later, std::optional<std::int64_t> earlier) {
  inspector.timeline.order(device, later, earlier);
}

void State::copied(Pointer to, Pointer from, std::uint64_t bytes, const Site* clause) {
  inspector.transfer(to, from, bytes, clause);
}

void State::read(Pointer from, std::uint64_t bytes, Reading reading, const Site& call) {
  inspector.read_block(inspector.probe_for(call, Probe::Maker::library, false, reading == Reading::uses),
                       from, bytes);
}

void State::written(Pointer to, std::uint64_t bytes, const Site& call) {
  inspector.write_block(inspector.probe_for(call, Probe::Maker::library, true), to, bytes, nullptr, 0);
}

void State::run_member(runtime::Thread& thread, const std::function<void()>& share) {
  teams.run_member(thread, share);
}

}  // namespace accsh::check
