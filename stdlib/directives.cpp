// The builtins that directives become. They only unpack their arguments for the runtime.
#include <cstring>
#include <optional>
#include <utility>
#include <vector>

#include "runtime/faults.hpp"
#include "runtime/futures/thread_futures.hpp"
#include "runtime/offload.hpp"
#include "stdlib/devices.hpp"
#include "support/fusion.hpp"

namespace accsh::stdlib {
namespace {

namespace names = ir::directive_call;
using runtime::Offload;
using runtime::Region;
using runtime::Section;
using runtime::Value;
using Handle = std::uint64_t;

template <typename Description>
const Description& described(Handle handle) {
  return *reinterpret_cast<const Description*>(handle);
}

Region& region(const Call& call) { return *call.thread->regions.back(); }
runtime::LockedUnit region_unit(const Call& call) { return Offload::region_unit(*call.thread); }
runtime::Queue queue_of(const Call& call, std::int64_t number) {
  return Offload::queue(*call.thread, number, *call.site);
}

std::span<const Value> arguments_from(const Call& call, std::size_t first) {
  return std::span(call.arguments, call.count).subspan(first);
}

/// From a base, a holder and four numbers for each dimension.
Section section_of(Handle handle, std::span<const Value> arguments) {
  const auto& clause = described<DataClause>(handle);
  Section section{.site = &clause.site,
                  .action = clause.action,
                  .base = arguments[0].pointer,
                  .holder = arguments[1].pointer.address,
                  .modifiers = clause.modifiers,
                  .finalize = clause.finalize,
                  .if_present = clause.if_present,
                  .is_subarray = clause.is_subarray};
  if (clause.whole_allocation) return section;
  for (auto rest = arguments.subspan(2); rest.size() >= 4; rest = rest.subspan(4)) {
    section.dimensions.push_back({rest[0].integer, rest[1].integer, rest[2].integer, rest[3].integer != 0});
  }
  return section;
}

/// A pointer that a kernel made is the host's if it points into mapped data, and otherwise stays as it is.
Pointer to_host(Call& call, Pointer made) {
  const auto unit = offload(call).open_unit(*call.thread);
  const Pointer host = unit ? (*unit)->data.result_pointer(made.address) : runtime::null_pointer;
  if (host.address != 0) return host;
  const runtime::Allocation* allocation = runtime::allocation_of(made);
  const bool is_hosts = allocation != nullptr && allocation->side == runtime::Side::host;
  return is_hosts ? made : call.thread->look_up(made.address);
}

/// What some device memory holds if that is known, else what the host's copy of it does, else 0. It is no
/// read by the program, so that copy may be stale.
std::int64_t guess(Call& call, Pointer place, std::int64_t bytes) {
  const auto unit = region_unit(call);
  const auto size = static_cast<std::uint64_t>(bytes);
  const void* source = unit->data.known_bytes(place, size);
  if (source == nullptr && !unit->device->shares_memory()) {
    const Pointer host = unit->data.host_pointer(place.address);
    if (lies_within(host, size)) source = reinterpret_cast<const void*>(host.address);
  }
  std::int64_t value = 0;
  if (source != nullptr) std::memcpy(&value, source, size);
  return value;
}

Pointer guess_pointer(Call& call, Pointer place) {
  const auto address = static_cast<runtime::Address>(guess(call, place, sizeof(runtime::Address)));
  const auto unit = region_unit(call);
  if (!unit->device->shares_memory() && unit->data.known_bytes(place, sizeof address) != nullptr)
    return unit->data.translate({address, &runtime::no_bounds}, runtime::null_pointer);
  const Pointer pointer = call.thread->look_up(address);
  return unit->data.translate(pointer, pointer);
}

void launch(Call& call, Handle kernel) {
  const std::span<const Value> sizes = arguments_from(call, 1);
  const runtime::LaunchRequest request{.gangs = {sizes[0].integer, sizes[1].integer, sizes[2].integer},
                                       .workers = sizes[3].integer,
                                       .lanes = sizes[4].integer,
                                       .outer_trips = sizes[5].integer,
                                       .inner_trips = sizes[6].integer};
  call.thread->futures().launch(*call.thread, described<KernelInfo>(kernel), request, sizes.subspan(7));
}

int apart(Call& call) {
  std::vector<runtime::Footprint> footprints;
  for (auto rest = arguments_from(call, 0); rest.size() >= 5; rest = rest.subspan(5)) {
    footprints.push_back(
        {rest[0].pointer, rest[1].integer, rest[2].integer, rest[3].integer, rest[4].integer != 0});
  }
  return offload(call).are_apart(*call.thread, std::move(footprints)) ? 1 : 0;
}

/// The device's number, if there is one, is the argument at `place`.
void wait(Call& call, std::int64_t later, std::optional<runtime::Queue> earlier, std::size_t place) {
  if (call.count == place) return offload(call).wait(*call.thread, queue_of(call, later), earlier);
  offload(call).wait(*call.thread, queue_of(call, later), earlier, call.arguments[place].integer, *call.site);
}

void add_regions(Table& table) {
  table.hidden(names::begin, [](Call& call, int is_on, std::int64_t queue, int has_only_kernels) {
    offload(call).begin(*call.thread, is_on != 0, queue_of(call, queue), has_only_kernels != 0);
  });
  table.hidden(names::end, [](Call& call) { Offload::end(*call.thread); });
  table.hidden(names::map, [](Call& call, Handle clause) {
    if (!region(call).is_on) return;
    region_unit(call)->data.map(*call.thread, region(call), section_of(clause, arguments_from(call, 1)));
  });
  table.hidden(names::map_implicit, [](Call& call, Handle data, Pointer pointer) {
    Offload::reserve_region_unit(*call.thread)
        ->data.map_implicit(region(call), described<ImplicitData>(data), pointer);
  });
  table.hidden(names::map_result, [](Call& call, Handle data, Pointer pointer) {
    return Offload::reserve_region_unit(*call.thread)
        ->data.map_result(region(call), described<ImplicitData>(data), pointer);
  });
  table.hidden(names::translate, [](Call& call, Pointer pointer, Pointer hint) {
    return region_unit(call)->data.translate(pointer, hint);
  });
  table.hidden(names::snapshot, [](Call& call, Pointer from, std::int64_t bytes, Handle variable) {
    runtime::checked_range(*call.thread, described<Site>(variable), from, bytes, false);
    return region_unit(call)->data.snapshot(*call.thread, region(call), from, bytes, *call.site);
  });
  table.hidden(names::to_host, [](Call& call, Pointer made) { return to_host(call, made); });
  table.hidden(names::guess_integer,
               [](Call& call, Pointer place, std::int64_t bytes) { return guess(call, place, bytes); });
  table.hidden(names::guess_pointer, [](Call& call, Pointer place) { return guess_pointer(call, place); });
  table.hidden(names::is_known, [](Call& call, Pointer place, std::int64_t bytes) {
    return region_unit(call)->data.known_bytes(place, static_cast<std::uint64_t>(bytes)) != nullptr ? 1 : 0;
  });
  table.hidden(names::launch, [](Call& call, Handle kernel) { launch(call, kernel); });
  table.hidden(guard_call::permit, [](Call& call) { call.thread->has_holding_permit = true; });
  table.hidden(guard_call::take_permit,
               [](Call& call) { return std::exchange(call.thread->has_holding_permit, false) ? 1 : 0; });
  table.hidden(guard_call::before_access,
               [](Call& call, Pointer pointer) { offload(call).before_host_access(pointer.bounds); });
  table.hidden(guard_call::settle, [](Call& call) { offload(call).before_host_access(nullptr); });
  table.hidden(names::queue, [](Call& call) { return std::int64_t{region(call).queue}; });
  table.hidden(names::is_on_host, [](Call& call) {
    return call.thread->selection.prefers_host || offload(call).resolve() == runtime::DeviceChoice::cpu ? 1
                                                                                                        : 0;
  });
  table.hidden(names::apart, [](Call& call) { return apart(call); });
}

void add_futures(Table& table) {
  using Place = std::int64_t;
  table.hidden(future_call::open,
               [](Call& call, std::int64_t count) { return call.thread->futures().open(count); });
  table.hidden(future_call::close, [](Call& call, Place first) { call.thread->futures().close(first); });
  table.hidden(future_call::has,
               [](Call& call, Place place) { return call.thread->futures().at(place).empty() ? 0 : 1; });
  table.hidden(future_call::await,
               [](Call& call, Place place) { return call.thread->futures().at(place).await(*call.thread); });
  table.hidden(future_call::compute, [](Call& call, Place place, Handle formula) {
    call.thread->futures().compute(*call.thread, place, described<Formula>(formula), arguments_from(call, 2));
  });
  table.hidden(future_call::pass, [](Call& call, Place result) {
    call.thread->futures().pass(result, arguments_from(call, 1));
  });
  table.hidden(future_call::give_back, [](Call& call, Place first, Place place) {
    return call.thread->futures().give_back(first, place) ? 1 : 0;
  });
  table.hidden(future_call::promise, [](Call& call, Pointer slot, Place place) {
    call.thread->futures().at(place).clear();
    for (runtime::Result& result : region(call).results) {
      if (result.slot == slot.bounds) result.future = place;
    }
  });
  table.hidden(future_call::bind, [](Call& call, std::int64_t argument, Place place) {
    call.thread->futures().bind(static_cast<std::uint32_t>(argument), place);
  });
  table.hidden(future_call::echo, [](Call& call, Pointer slot) {
    const runtime::Allocation* echo = region(call).unit->device->echo_of(*slot.bounds);
    return echo != nullptr ? static_cast<std::int64_t>(echo->base - slot.address) : 0;
  });
}

void add_executable_directives(Table& table) {
  table.hidden(names::enter, [](Call& call, Handle clause, std::int64_t queue) {
    unit(call)->data.enter(*call.thread, section_of(clause, arguments_from(call, 2)), queue_of(call, queue));
  });
  table.hidden(names::declare, [](Call& call, Handle clause, std::int64_t /*queue*/) {
    offload(call).declare(*call.thread, section_of(clause, arguments_from(call, 2)));
  });
  table.hidden(names::exit, [](Call& call, Handle clause, std::int64_t queue) {
    unit(call)->data.exit(*call.thread, section_of(clause, arguments_from(call, 2)), queue_of(call, queue));
  });
  table.hidden(names::update, [](Call& call, Handle clause, std::int64_t queue) {
    unit(call)->data.update(*call.thread, section_of(clause, arguments_from(call, 2)), queue_of(call, queue));
  });
  table.hidden(names::wait, [](Call& call, std::int64_t later, std::int64_t earlier) {
    wait(call, later, queue_of(call, earlier), 2);
  });
  table.hidden(names::wait_all, [](Call& call, std::int64_t later) { wait(call, later, std::nullopt, 1); });
  table.hidden(names::use_device, [](Call& call, Pointer host, int if_present) {
    return unit(call)->data.use_device(host, if_present != 0, *call.site);
  });
}

void add_notices(Table& table) {
  table.hidden(construct_call::entered, [](Call& call) {
    const auto number = [&](std::size_t index) {
      return static_cast<std::uint32_t>(call.arguments[index].integer);
    };
    call.thread->runtime().options().listener->entered(
        {*call.site, static_cast<Construct::Kind>(number(0)), number(1), number(2), number(3), number(4)});
  });
  table.hidden(construct_call::left, [](Call& call) { call.thread->runtime().options().listener->left(); });
}

}  // namespace

void add_directives(Table& table) {
  add_notices(table);
  add_regions(table);
  add_futures(table);
  add_executable_directives(table);
}

}  // namespace accsh::stdlib
