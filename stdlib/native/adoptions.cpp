#include "stdlib/native/adoptions.hpp"

#include <cstdlib>
#include <cstring>
#include <optional>

#include "runtime/offload.hpp"
#include "stdlib/checked.hpp"
#include "stdlib/native/shared_libraries.hpp"
#include "stdlib/state.hpp"

namespace accsh::stdlib {
namespace native {
namespace {

using runtime::Address;
using runtime::Allocation;

/// The address with its bounds, if it lies in the engine's own memory or in what the host program has bound.
std::optional<Pointer> known_pointer(const Call& call, Address address) {
  const Pointer pointer = call.thread->look_up(address);
  const Allocation* object = runtime::allocation_of(pointer);
  if (object == nullptr || (object->origin == runtime::Origin::foreign && !pointer.allows(1, false)))
    return std::nullopt;
  return pointer;
}

void require_host_memory(const Call& call, Address start, std::uint64_t bytes) {
  if (call.thread->runtime().offload().is_device_address(start)) {
    throw Fault(
        Kind::device, call.site->where,
        "'{}' was given a device pointer, which host code cannot follow; use it in a 'deviceptr' clause",
        call.site->name);
  }
  constexpr Address first_page = 4096;
  if (start >= first_page && start >> runtime::PageTable::address_bits == 0 &&
      bytes <= runtime::Memory::largest_object)
    return;
  throw Fault(Kind::bounds, call.site->where,
              "'{}' was given {} bytes at {:#x}, which cannot be memory; check both", call.site->name,
              static_cast<std::int64_t>(bytes), start);
}

Address end_of(const Allocation& object) { return object.base + object.extent(); }

}  // namespace

Pointer Adoptions::adopt(const Call& call, Address start, std::uint64_t bytes) {
  if (start == 0) return null_pointer;
  const std::scoped_lock lock(mutex_);
  if (const Allocation* holder = holder_of(start)) {
    // From the same start it is another object, unless it has the same size.
    const Pointer inside{start, holder};
    if (inside.allows(bytes, true) && (start != holder->base || bytes == holder->size)) return inside;
  } else if (const std::optional<Pointer> known = known_pointer(call, start)) {
    if (!known->allows(bytes, false)) runtime::fail_range(*call.thread, *call.site, *known, bytes, false);
    return *known;
  }
  require_host_memory(call, start, bytes);
  return add(call, start, bytes, true);
}

Pointer Adoptions::adopt_string(const Call& call, Address start, bool is_writable) {
  if (start == 0) return null_pointer;
  const std::scoped_lock lock(mutex_);
  const Allocation* holder = holder_of(start);
  if (holder == nullptr) {
    if (const std::optional<Pointer> known = known_pointer(call, start)) return *known;
    require_host_memory(call, start, 1);
  } else if (!is_writable && !holder->is_read_only()) {
    return {start, holder};  // The script has given these bounds, and the bytes need not be a string.
  }
  const std::uint64_t bytes = std::strlen(reinterpret_cast<const char*>(start)) + 1;
  if (holder != nullptr && Pointer{start, holder}.allows(bytes, is_writable)) return {start, holder};
  return add(call, start, bytes, is_writable);
}

bool Adoptions::disown(const Call& call, Address start) {
  const std::scoped_lock lock(mutex_);
  const auto record = records_.find(start);
  if (record == records_.end()) return false;
  end(call, record);
  return true;
}

bool Adoptions::free(const Call& call, Address start) {
  if (is_in_loaded_object(start) || !disown(call, start)) return false;
  std::free(reinterpret_cast<void*>(start));
  return true;
}

Pointer Adoptions::add(const Call& call, Address start, std::uint64_t bytes, bool is_writable) {
  auto record = records_.lower_bound(start);
  while (record != records_.begin() && end_of(*std::prev(record)->second) > start) --record;
  while (record != records_.end() && (record->first == start || record->first < start + bytes)) {
    // A linker keeps "error" as the end of "fatal error", and the script may have been given that first.
    const Allocation& old = *record->second;
    const bool is_tail =
        !is_writable && old.writable_size == 0 && old.base > start && end_of(old) == start + bytes;
    record = is_tail ? std::next(record) : end(call, record);
  }

  runtime::Memory& memory = call.thread->memory();
  Allocation& added = memory.adopt(reinterpret_cast<void*>(start), bytes, is_writable, call.site);
  if (memory.monitor != nullptr) memory.monitor->allocated(added);
  records_.emplace(start, &added);
  return added.pointer();
}

Adoptions::Records::iterator Adoptions::end(const Call& call, Records::iterator record) {
  Allocation& object = *record->second;
  runtime::Memory& memory = call.thread->memory();
  if (object.holds != 0) call.thread->runtime().offload().finish();
  // The library may use the address again at once, and a device would take that for the same data.
  if (object.is_bundled ? memory.is_tied(object) : object.holds != 0) {
    throw Fault(
        Kind::device, call.site->where,
        "'{}' ends the adoption of {} bytes that are still on a device; take them off with 'exit data' "
        "first",
        call.site->name, object.size);
  }
  memory.release(object, call.site);
  return records_.erase(record);
}

const Allocation* Adoptions::holder_of(Address address) const {
  const auto after = records_.upper_bound(address);
  if (after == records_.begin()) return nullptr;
  const Allocation* before = std::prev(after)->second;
  return address - before->base < before->size ? before : nullptr;
}

}  // namespace native

namespace {

native::Adoptions& adoptions(const Call& call) {
  State& state = state_of(call);
  if (state.options.allow_native_libraries) return state.adoptions;
  throw Fault(Kind::usage, call.site->where,
              "'{}' is refused in a sandbox; the host program must allow native libraries", call.site->name);
}

}  // namespace

void add_adoptions(Table& table) {
  table.host("void* accsh_adopt(const void*, size_t);", [](Call& call, Pointer start, std::size_t bytes) {
    return adoptions(call).adopt(call, start.address, bytes);
  });
  table.host("char* accsh_adopt_string(const void*);", [](Call& call, Pointer start) {
    return adoptions(call).adopt_string(call, start.address, true);
  });
  table.host("void accsh_disown(const void*);", [](Call& call, Pointer start) {
    if (adoptions(call).disown(call, start.address) || is_null(start)) return;
    throw Fault(Kind::bad_free, call.site->where,
                "'{}' was given {:#x}, where no adopted memory begins; pass what accsh_adopt returned, once",
                call.site->name, start.address);
  });
}

}  // namespace accsh::stdlib
