#include "runtime/faults.hpp"

#include "runtime/offload.hpp"
#include "runtime/runtime.hpp"

namespace accsh::runtime {
namespace {

/// An address this near zero is taken for an element or a member reached through a null pointer.
constexpr std::uint64_t null_reach = 16ULL << 20;

struct FailedAccess {
  const Site& site;
  Pointer pointer;
  std::uint64_t bytes;
  bool is_write;
  bool is_element;  ///< Rather than a block of bytes.

  [[nodiscard]] std::string_view verb() const { return is_write ? "write" : "read"; }
};

Fault with_origin(Fault fault, const Allocation& allocation) {
  if (allocation.site == nullptr || !allocation.site->where) return fault;
  const Site& site = *allocation.site;
  if (allocation.origin == Origin::device) {
    fault.diagnostic.note(site.where, "its device memory was made here, for '{}'", site.name);
  } else if (allocation.origin != Origin::local && allocation.origin != Origin::global) {
    fault.diagnostic.note(site.where, "the memory came from '{}' here", site.name);
  } else if (!site.name.empty()) {
    fault.diagnostic.note(site.where, "'{}' is declared here", site.name);
  }
  return fault;
}

Fault ended_fault(const FailedAccess& access, const Allocation& allocation) {
  std::string_view reason = "its memory was freed; free it only after its last use";
  if (allocation.origin == Origin::local) reason = "it points to a local variable whose life has ended";
  if (allocation.origin == Origin::device)
    reason = "its device memory was released; keep it until its last use";
  if (allocation.origin == Origin::foreign) {
    reason = allocation.site != nullptr ? "its adoption has ended, or a later one has taken its place"
                                        : "the host program has taken its memory back";
  }
  Fault fault(Kind::use_after_free, access.site.where, "{} through '{}', but {}", access.verb(),
              access.site.name, reason);
  if (allocation.origin == Origin::heap && allocation.freed_at != nullptr) {
    fault.diagnostic.note(allocation.freed_at->where, "it was freed here");
  }
  return with_origin(std::move(fault), allocation);
}

Fault outside_fault(const FailedAccess& access, const Allocation& allocation) {
  // A mapped section is counted from the start of the host's object, as the program counts it.
  const bool is_section = allocation.origin == Origin::device;
  const auto first = static_cast<std::int64_t>(is_section ? allocation.section_offset : 0);
  const auto offset = static_cast<std::int64_t>(access.pointer.address - allocation.base + first);
  const auto size = static_cast<std::int64_t>(allocation.extent());
  const auto unit = static_cast<std::int64_t>(access.bytes);
  const Site& site = access.site;
  const std::string_view mend = is_section ? "check the index, or widen the data clause" : "check the index";

  if (!access.is_element || unit <= 0 || offset % unit != 0 || first % unit != 0 || size % unit != 0) {
    return {
        Kind::bounds,
        site.where,
        "{} of {} bytes at offset {} of '{}' is out of bounds: {} has {} bytes{}; check the size and offset",
        access.verb(),
        unit,
        offset,
        site.name,
        is_section ? "its section on the device" : "its allocation",
        size,
        first == 0 ? "" : fmt::format(" from offset {}", first)};
  }
  const std::string extent = is_section
                                 ? fmt::format("the device holds only [{}:{}]", first / unit, size / unit)
                                 : fmt::format("it has {} element{}", size / unit, size == unit ? "" : "s");
  return {Kind::bounds,  site.where,    "{} of element {} of '{}' is out of bounds: {}; {}",
          access.verb(), offset / unit, site.name,
          extent,        mend};
}

Fault allocation_fault(const FailedAccess& access, const Allocation& allocation) {
  if (!allocation.is_live) return ended_fault(access, allocation);
  if (access.is_write && lies_within(access.pointer, access.bytes)) {
    return with_origin(Fault(Kind::read_only, access.site.where,
                             "write to '{}', which is a constant or a string literal; write to a copy of it",
                             access.site.name),
                       allocation);
  }
  return with_origin(outside_fault(access, allocation), allocation);
}

Fault wild_fault(const FailedAccess& access) {
  if (access.pointer.address + null_reach < 2 * null_reach) {
    return {Kind::null, access.site.where,
            "{} through '{}', which is a null pointer; make it point to an object first", access.verb(),
            access.site.name};
  }
  return Fault(Kind::bounds, access.site.where,
               "{} through '{}' at the address {:#x}, which belongs to no object; check how the pointer was "
               "set",
               access.verb(), access.site.name, access.pointer.address)
      .note({}, "a native library's memory can be used after accsh_adopt or accsh_adopt_string");
}

Fault kernel_fault(const Memory& memory, const FailedAccess& access) {
  if (const Allocation* block = allocation_of(access.pointer)) return allocation_fault(access, *block);
  const Address address = access.pointer.address;
  if (memory.has_forgotten(address, Side::device)) return ended_fault(access, Allocation{});
  const Allocation* host = allocation_of({address, memory.look_up(address, Side::host)});
  if (host == nullptr) return wild_fault(access);
  if (!host->is_live) return ended_fault(access, *host);
  return with_origin(
      Fault(Kind::not_present, access.site.where,
            "the kernel {}s '{}', which is not present on the device; name it in a data clause",
            access.verb(), access.site.name),
      *host);
}

Fault access_fault(const Thread& thread, const FailedAccess& access) {
  if (thread.side() == Side::device) return kernel_fault(thread.memory(), access);
  if (const Allocation* allocation = allocation_of(access.pointer))
    return allocation_fault(access, *allocation);
  if (thread.memory().has_forgotten(access.pointer.address, Side::host))
    return ended_fault(access, Allocation{});
  if (!thread.runtime().offload().is_device_address(access.pointer.address)) return wild_fault(access);
  return {Kind::bounds, access.site.where,
          "host code {}s '{}', which is a device pointer; use it in a compute region, or copy the data with "
          "acc_memcpy_from_device",
          access.verb(), access.site.name};
}

Fault stack_fault(const Site& site) {
  return {Kind::stack_overflow, site.where, "the stack is full at '{}'; check that the recursion ends",
          site.name};
}

}  // namespace

void fail_access(const Thread& thread, const Site& site, Pointer pointer, std::uint64_t bytes,
                 bool is_write) {
  throw access_fault(thread, {site, pointer, bytes, is_write, true});
}

void fail_range(const Thread& thread, const Site& site, Pointer pointer, std::uint64_t bytes, bool is_write) {
  throw access_fault(thread, {site, pointer, bytes, is_write, false});
}

Fault device_access_fault(const Memory& memory, const Site& site, Pointer pointer, std::uint64_t bytes,
                          bool is_write) {
  return kernel_fault(memory, {site, pointer, bytes, is_write, true});
}

void fail_misaligned(const Site& site, Address address, std::uint64_t align) {
  throw Fault(
      Kind::misaligned, site.where,
      "'{}' is at the address {:#x}, which is not a multiple of {} as a GPU needs; use memcpy instead of "
      "a cast",
      site.name, address, align);
}

void fail_division(const Site& site) {
  if (site.name.empty())
    throw Fault(Kind::division, site.where, "integer division by zero; test the divisor first");
  throw Fault(Kind::division, site.where, "integer division by '{}', which is zero; test it first",
              site.name);
}

void fail_stack_overflow(const Site& site) { throw stack_fault(site); }

void fail_gpu_stack(const Site& site, std::uint64_t budget) {
  throw stack_fault(site).note({}, "a thread of this GPU has {} KiB; ACCSH_GPU_STACK sets another number",
                               budget >> 10);
}

void fail_object_size(const Site* variable, std::uint64_t size) {
  const Location where = variable != nullptr ? variable->where : Location{};
  const std::string name =
      variable != nullptr && !variable->name.empty() ? fmt::format("'{}'", variable->name) : "an object";
  if (static_cast<std::int64_t>(size) < 0) {
    throw Fault(Kind::bounds, where, "{} would have the negative size of {} bytes; check its extents", name,
                static_cast<std::int64_t>(size));
  }
  throw Fault(Kind::out_of_memory, where, "there is no memory for the {} bytes of {}; make it smaller", size,
              name);
}

}  // namespace accsh::runtime
