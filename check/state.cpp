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

void State::released(const runtime::Allocation& allocation) {
  Shadow& shadow = inspector.shadow_of(allocation);
  // The device's other blocks are the runtime's, which ends them in the order of their queue.
  const bool is_from_acc_malloc = allocation.origin == Origin::device && allocation.site != nullptr &&
                                  allocation.site->name.starts_with("acc_");
  const bool is_programs = allocation.origin == Origin::heap || is_from_acc_malloc;
  if (is_programs && inspector.library_call != nullptr && !inspector.timeline.in_work())
    inspector.end_use(shadow, *inspector.library_call, Ending::freed);
  shadow.end();
}

void State::resized(const runtime::Allocation& block, runtime::Address base, std::uint64_t size) {
  const Mark unset =
      inspector.marks.mark_for({.cause = History::Cause::allocated, .origin = Spot::of(*block.site)});
  inspector.shadow_of(block).move_bounds(static_cast<std::int64_t>(base - block.base), size, unset);
}

void State::mapped(const runtime::Mapping& mapping) {
  Shadow& host = inspector.shadow_of(*mapping.allocation);
  Shadow& device = inspector.shadow_of(*mapping.block);
  const std::uint64_t host_offset = mapping.host - mapping.allocation->base;
  const std::uint64_t device_offset = mapping.device - mapping.block->base;
  host.add_twin({host_offset, mapping.size, &device, device_offset});
  device.add_twin({device_offset, mapping.size, &host, host_offset});

  if (mapping.is_implicit) implicit_sites_.insert(mapping.site);

  History history{.cause = History::Cause::mapped, .origin = Spot::of(*mapping.site)};
  const auto clause = clauses_.find(mapping.site);
  if (clause != clauses_.end()) history.action = clause->second.action;
  host.last_mapping = device.last_mapping = inspector.marks.mark_for(history);
  if (mapping.is_borrowed) return;
  const bool is_zeroed = clause != clauses_.end() && clause->second.modifiers.zero;
  device.set_mark(device_offset, mapping.size, is_zeroed ? clean : device.last_mapping);
}

void State::unmapped(const runtime::Mapping& mapping) {
  Shadow& host = inspector.shadow_of(*mapping.allocation);
  Shadow& device = inspector.shadow_of(*mapping.block);
  if (mapping.is_implicit && inspector.timeline.in_team()) {
    inspector.pass_on_accesses(
        device,
        {mapping.device - mapping.block->base, mapping.size, &host, mapping.host - mapping.allocation->base},
        *mapping.site);
  }
  host.remove_twin(mapping.host - mapping.allocation->base, device);
  device.remove_twin(mapping.device - mapping.block->base, host);
  if (mapping.is_borrowed || device.has_twins()) return;
  // Where a clause or a routine takes data away, the runtime says on which queue.
  if (inspector.timeline.in_work()) {
    const auto clause = clauses_.find(mapping.site);
    const bool is_structured = clause != clauses_.end() && clause->second.is_structured;
    const Site* remover =
        is_structured || inspector.library_call == nullptr ? mapping.site : inspector.library_call;
    const bool has_name = clause != clauses_.end();
    inspector.end_use(device, {remover->where, has_name ? mapping.site->name : ""}, Ending::unmapped);
  }
  device.forget_accesses();
}

void State::begin_work(const runtime::Device& device, std::int64_t queue) {
  inspector.timeline.begin_work(device, queue);
}

void State::end_work() {
  inspector.timeline.end_work();
  inspector.handoffs.clear();
  channel.kernel_arguments = {};
}

void State::ordered(const runtime::Device& device, std::int64_t later, std::optional<std::int64_t> earlier) {
  inspector.timeline.order(device, later, earlier);
}

void State::copied(Pointer to, Pointer from, std::uint64_t bytes, const Site* clause) {
  inspector.transfer(to, from, bytes, clause,
                     !inspector.timeline.in_team() || !implicit_sites_.contains(clause));
}

void State::read(Pointer from, std::uint64_t bytes, Reading reading, const Site& call) {
  inspector.read_block(inspector.probe_for(call, Probe::Maker::library, false, reading == Reading::uses),
                       from, bytes);
}

void State::written(Pointer to, std::uint64_t bytes, const Site& call) {
  inspector.write_block(inspector.probe_for(call, Probe::Maker::library, true), to, bytes, nullptr, 0);
}

void State::lent(std::int64_t request, Pointer start, std::uint64_t bytes, bool is_written,
                 const Site& call) {
  inspector.timeline.run_for_request(request, [&] {
    inspector.order_block(inspector.probe_for(call, Probe::Maker::library, is_written), start, bytes);
  });
}

void State::run_member(runtime::Thread& thread, const std::function<void()>& share) {
  teams.run_member(thread, [&] {
    share();
    deferrals.await_all();
  });
}

}  // namespace accsh::check
