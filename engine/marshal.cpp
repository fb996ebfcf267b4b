#include "engine/marshal.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "runtime/faults.hpp"
#include "runtime/offload.hpp"
#include "stdlib/checked.hpp"

namespace accsh::engine {
namespace {

using runtime::Pointer;
using runtime::Value;

template <typename Unsigned>
std::int64_t extended(const void* from, bool has_sign) {
  Unsigned bits = 0;
  std::memcpy(&bits, from, sizeof bits);
  return has_sign ? static_cast<std::make_signed_t<Unsigned>>(bits) : static_cast<std::int64_t>(bits);
}

/// Whole words are stored: to read one that was written in parts would stall a call into a script.
inline void load(const void* from, std::size_t size, bool has_sign, Value& value) {
  if (size == 8) {
    value.integer = extended<std::uint64_t>(from, has_sign);
  } else if (size == 4) {
    value.integer = extended<std::uint32_t>(from, has_sign);
  } else if (size == 2) {
    value.integer = extended<std::uint16_t>(from, has_sign);
  } else if (size == 1) {
    value.integer = extended<std::uint8_t>(from, has_sign);
  } else {
    std::memcpy(&value, from, size);
  }
}

bool has_sign(const detail::Type& type) {
  return type.kind == detail::Type::Kind::signed_integer || type.kind == detail::Type::Kind::character;
}

Pointer local_copy(runtime::Thread& thread, const void* data, std::size_t bytes, std::size_t room,
                   std::size_t align) {
  const Pointer copy = thread.locals.allocate(room, align, nullptr);
  std::memcpy(reinterpret_cast<void*>(copy.address), data, bytes);
  return copy;
}

Pointer known_pointer(const runtime::Thread& thread, const void* data, std::size_t number) {
  const Pointer pointer = thread.look_up(reinterpret_cast<runtime::Address>(data));
  if (data == nullptr || pointer.bounds != &runtime::no_bounds) return pointer;
  throw Fault(Kind::usage, {},
              "argument {} points to memory that is not bound, so its extent is unknown; bind it, or pass a "
              "std::span",
              number);
}

bool is_lent(Passage passage) {
  return passage.way == Way::span || passage.way == Way::device_span || passage.way == Way::reference;
}

/// Spans may lie within others, as for an operation in place, so the most generous loan is made first.
void lend_all(Loans& loans, std::span<const Passage> parameters, const View* arguments, Value* values) {
  std::vector<std::pair<HostRange, Value*>> ranges;
  for (std::size_t index = 0; index < parameters.size(); ++index) {
    if (is_lent(parameters[index]))
      ranges.emplace_back(range_of(parameters[index], arguments[index]), &values[index]);
  }
  std::ranges::sort(ranges, std::greater{},
                    [](const auto& each) { return std::pair(each.first.is_writable, each.first.bytes); });
  for (const auto& [range, value] : ranges) value->pointer = loans.lend(range);
}

/// The host program may keep the address, and use it whenever it runs.
void show(Pointer pointer) {
  runtime::Allocation* allocation = runtime::allocation_of(pointer);
  if (allocation == nullptr || allocation->side != runtime::Side::host) return;
  runtime::unwatch(*allocation);
  if (!allocation->is_shown) allocation->is_shown = true;
}

View text_at(const runtime::Thread& thread, const Site& site, Pointer pointer) {
  show(pointer);
  const std::string_view bytes = stdlib::rest_of(pointer);
  const std::size_t length = bytes.find('\0');
  if (length == std::string_view::npos) runtime::fail_range(thread, site, pointer, bytes.size() + 1, false);
  return {reinterpret_cast<const void*>(pointer.address), length};
}

/// The elements from `pointer` to the end of its allocation. There may be none, at null or at the very end.
View elements_at(const runtime::Thread& thread, const Site& site, Passage passage, Pointer pointer) {
  show(pointer);
  const detail::Type& type = *passage.type;
  if (pointer.address % type.align != 0) {
    throw Fault(Kind::misaligned, site.where,
                "'{}' is at {:#x}, which is not a multiple of {} as its type needs", site.name,
                pointer.address, type.align);
  }
  const runtime::Allocation* allocation = runtime::allocation_of(pointer);
  const bool is_at_end =
      allocation != nullptr && allocation->is_live && pointer.address == allocation->base + allocation->size;
  if (passage.way != Way::reference && (pointer.address == 0 || is_at_end)) return {nullptr, 0};
  const std::byte* first = runtime::checked_range(thread, site, pointer, type.size, !passage.is_const);
  return {first, stdlib::room_at(pointer) / type.size};
}

Pointer on_device(const runtime::Thread& thread, const Site& site, runtime::Address address) {
  const runtime::LockedUnit unit = thread.runtime().offload().unit(thread);
  const runtime::Allocation* block =
      unit->device->processor() == Processor::gpu ? unit->data.expose(address) : nullptr;
  if (block != nullptr) return {address, block};
  if (address == 0) return runtime::null_pointer;
  throw Fault(Kind::not_present, site.where,
              "'{}' is not an address on a GPU; get one from 'host_data use_device' or acc_deviceptr",
              site.name);
}

/// It holds every integer of 64 bits, and every other real number.
long double widened(Scalar type, const void* from) {
  Value value{};
  load(from, size_of(type), is_integer(type) && is_signed(type), value);
  if (type == Scalar::u64) return static_cast<std::uint64_t>(value.integer);
  if (is_integer(type)) return value.integer;
  return type == Scalar::f32 ? value.f32 : type == Scalar::f64 ? value.f64 : value.f80;
}

/// Out of line, so that a call with only numbers pays nothing for it.
[[gnu::noinline]] void pass_pointers(runtime::Thread& thread, const Border& border,
                                     std::span<const Passage> parameters, const View* arguments,
                                     Value* values) {
  for (std::size_t index = 0; index < parameters.size(); ++index) {
    const Passage passage = parameters[index];
    const auto [data, count] = arguments[index];
    Pointer& pointer = values[index].pointer;
    if (passage.way == Way::text) {
      pointer = data != nullptr ? local_copy(thread, data, count, count + 1, 1) : runtime::null_pointer;
    } else if (passage.way == Way::pointer) {
      pointer = known_pointer(thread, data, index + 1);
    } else if (passage.way == Way::address) {
      pointer = thread.look_up(reinterpret_cast<runtime::Address>(data));
    } else if (passage.way == Way::handle) {
      pointer = thread.look_up(border.handles.token_for(*passage.type, arguments[index]));
    } else if (passage.way == Way::value && !is_number(passage)) {
      pointer = local_copy(thread, data, passage.type->size, passage.type->size, passage.type->align);
    }
  }
  if (std::ranges::any_of(parameters, is_lent)) lend_all(border.loans, parameters, arguments, values);
}

}  // namespace

void pass_arguments(runtime::Thread& thread, const Border& border, std::span<const Passage> parameters,
                    const View* arguments, Value* values) {
  bool has_pointers = false;
  for (std::size_t index = 0; index < parameters.size(); ++index) {
    const detail::Type& type = *parameters[index].type;
    if (is_number(parameters[index])) {
      load(arguments[index].data, type.size, has_sign(type), values[index]);
    } else {
      has_pointers = true;
    }
  }
  if (has_pointers) pass_pointers(thread, border, parameters, arguments, values);
}

View view_behind(runtime::Thread& thread, const Border& border, const Site& site, Passage passage,
                 Pointer pointer) {
  switch (passage.way) {
    case Way::value: return {runtime::checked_range(thread, site, pointer, passage.type->size, false)};
    case Way::text: return text_at(thread, site, pointer);
    case Way::device_span:
      return elements_at(thread, site, passage, on_device(thread, site, pointer.address));
    case Way::handle: return border.handles.object_at(site, *passage.type, pointer.address);
    case Way::function: return border.handles.function_at(site, *passage.type, pointer.address);
    case Way::address: return {reinterpret_cast<const void*>(pointer.address)};
    default: break;
  }
  const View elements = elements_at(thread, site, passage, pointer);
  const runtime::Allocation* object = runtime::allocation_of(pointer);
  if (object != nullptr && !passage.is_const && elements.count != 0) border.session.trust(*object);
  return elements;
}

bool convert_number(Scalar from_type, const void* from, Scalar to_type, bool is_boolean, void* to) {
  const long double number = widened(from_type, from);
  Value value{};
  if (is_integer(to_type)) {
    const int digits = is_boolean ? 1 : static_cast<int>(8 * size_of(to_type)) - (is_signed(to_type) ? 1 : 0);
    const long double end = 2.0L * static_cast<long double>(std::uint64_t{1} << (digits - 1));
    if (number >= end || number < (is_signed(to_type) ? -end : 0)) return false;
    if (is_integer(from_type)) {
      load(from, size_of(from_type), is_signed(from_type), value);  // The x87 is slow to round.
    } else if (number != std::trunc(number)) {
      return false;
    } else {
      value.integer = number < 0 ? static_cast<std::int64_t>(number)
                                 : static_cast<std::int64_t>(static_cast<std::uint64_t>(number));
    }
  } else if (to_type == Scalar::f32) {
    value.f32 = static_cast<float>(number);
  } else if (to_type == Scalar::f64) {
    value.f64 = static_cast<double>(number);
  } else {
    value.f80 = number;
  }
  std::memcpy(to, &value, size_of(to_type));
  return true;
}

runtime::Address KeptText::replace(runtime::Memory& memory, View text) {
  runtime::Allocation* copy = nullptr;
  if (text.data != nullptr) {
    copy = memory.allocate(text.count + 1, 1, runtime::Origin::library, nullptr);
    if (copy == nullptr) runtime::fail_object_size(nullptr, text.count + 1);
    std::memcpy(copy->data(), text.data, text.count);
  }
  if (copy_ != nullptr) memory.release(*copy_);
  copy_ = copy;
  return copy != nullptr ? copy->base : 0;
}

}  // namespace accsh::engine
