#include "stdlib/native/reach.hpp"

#include <cstring>
#include <utility>

namespace accsh::stdlib::native {

using runtime::Address;
using What = Shape::Part::What;

void Reach::follow(std::byte* argument, std::uint32_t shape) {
  scan(argument, layout_.shapes[shape]);
  for (bool is_argument = true; !unread_.empty(); is_argument = false) {
    for (const Target& target : std::exchange(unread_, {})) enter(target, is_argument);
  }
}

void Reach::scan(std::byte* object, const Shape& shape) {
  for (const Shape::Part& part : shape.parts) {
    const Shape& inner = layout_.shapes[part.shape];
    if (part.what == What::record && inner.parts.empty()) continue;
    for (std::uint64_t index = 0; index < part.count; ++index) {
      if (part.what == What::record) {
        scan(object + part.offset + index * inner.size, inner);
      } else {
        visit(object + part.offset + index * sizeof(Address), part);
      }
    }
  }
}

void Reach::visit(std::byte* cell, const Shape::Part& part) {
  Address address = 0;
  std::memcpy(&address, cell, sizeof address);
  if (part.what == What::function_pointer) {
    if (const Address native = translate_(address); native != address)
      std::memcpy(cell, &native, sizeof native);
  } else if (const Target target{address, part.shape, part.is_const}; seen_.insert(target).second) {
    unread_.push_back(target);
  }
}

void Reach::enter(const Target& target, bool is_argument) {
  const auto [address, number, is_const] = target;
  const runtime::Pointer pointer = thread_.look_up(address);
  const runtime::Allocation* object = runtime::allocation_of(pointer);
  if (object == nullptr || !object->is_live) return;
  if (expose_ && !is_const) expose_(*object);

  // What a stale member points to, a library may have unmapped.
  const bool may_be_gone = object->origin == runtime::Origin::foreign && !is_argument;
  const Shape& shape = layout_.shapes[number];
  if (shape.parts.empty() || shape.size == 0 || may_be_gone || !pointer.allows(shape.size, false)) return;
  const bool is_whole_array = address == object->base && object->size % shape.size == 0;
  const Address end = address + (is_whole_array ? object->size : shape.size);
  for (Address element = address; element < end; element += shape.size)
    scan(reinterpret_cast<std::byte*>(element), shape);
}

}  // namespace accsh::stdlib::native
