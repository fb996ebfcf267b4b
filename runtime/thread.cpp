#include "runtime/thread.hpp"

#include <algorithm>
#include <cstring>

#include "runtime/faults.hpp"
#include "runtime/offload.hpp"
#include "runtime/region.hpp"
#include "runtime/runtime.hpp"
#include "support/native_thread.hpp"

namespace accsh::runtime {
namespace {

/// Left below the limit for builtins and the unwinder.
constexpr std::uint64_t stack_reserve = 1ULL << 20;

/// A stack without a limit would otherwise let an endless recursion take all memory.
constexpr std::uint64_t deepest_stack = 1ULL << 30;

Address find_stack_limit() {
  const auto here = reinterpret_cast<Address>(__builtin_frame_address(0));
  const StackExtent& stack = own_stack();
  if (stack.bytes == 0) return here - stack_reserve;
  const Address limit = stack.lowest + std::min<std::uint64_t>(stack_reserve, stack.bytes / 2);
  return std::max(limit, here - std::min(here, deepest_stack));
}

/// Signedness is no part of how a value is passed.
bool is_passed_alike(Scalar one, Scalar other) {
  return one == other || (is_integer(one) && is_integer(other) && size_of(one) == size_of(other));
}

bool suits(const Signature& call, const Signature& function) {
  return (call.result == Scalar::none || is_passed_alike(call.result, function.result)) &&
         std::ranges::equal(call.parameters, function.parameters, is_passed_alike);
}

std::string describe(const Signature& signature) {
  std::string parameters;
  for (const Scalar type : signature.parameters) {
    parameters += parameters.empty() ? "" : ", ";
    parameters += spelling(type);
  }
  return fmt::format("{}({})", spelling(signature.result), parameters);
}

}  // namespace

Locals::~Locals() {
  release(0);
  drop_spares();
}

void Locals::drop_spares() noexcept {
  for (Allocation*& spare : spare_) {
    while (spare != nullptr) {
      Allocation& object = *std::exchange(spare, spare->next_spare);
      object.is_live = true;  // As far as the allocator knows, it never ended.
      memory_.release(object);
    }
  }
}

Pointer Locals::allocate(std::uint64_t size, std::uint64_t align, const Site* variable) {
  return objects_.emplace_back(make(size, align, variable))->pointer();
}

Pointer Locals::replace(Pointer previous, std::uint64_t size, std::uint64_t align, const Site* variable) {
  if (previous.bounds == &no_bounds) return allocate(size, align, variable);
  const auto place = std::find(objects_.rbegin(), objects_.rend(), previous.bounds);
  if (place == objects_.rend()) return allocate(size, align, variable);
  end(*std::exchange(*place, make(size, align, variable)));
  return (*place)->pointer();
}

void Locals::release(std::size_t mark) noexcept {
  while (objects_.size() > mark) {
    end(*objects_.back());
    objects_.pop_back();
  }
}

Allocation* Locals::make(std::uint64_t size, std::uint64_t align, const Site* variable) {
  if (size > Memory::largest_object) fail_object_size(variable, size);
  const std::uint8_t index = size_class::for_object(size, align);
  if (index > size_class::last_small || spare_[index] == nullptr) {
    Allocation* object = memory_.allocate(size, align, Origin::local, variable, side_);
    if (object == nullptr) fail_object_size(variable, size);
    return object;
  }
  Allocation* object = std::exchange(spare_[index], spare_[index]->next_spare);
  const Address start = align_up(reinterpret_cast<Address>(object + 1), std::max<std::uint64_t>(align, 16));
  object->begin(start, size, Origin::local, variable);
  // Most locals are tiny, and a slot is a multiple of 16 bytes: one store clears them.
  if (size <= 16) {
    std::memset(object->data(), 0, 16);
  } else {
    std::memset(object->data(), 0, size);
  }
  return object;
}

void Locals::end(Allocation& object) noexcept {
  if (object.size_class > size_class::last_small || object.holds != 0 || object.has_strays ||
      object.is_watched) {
    memory_.release(object);
    return;
  }
  object.size = object.writable_size = 0;
  object.is_live = false;
  object.next_spare = std::exchange(spare_[object.size_class], &object);
}

Thread::Thread(Runtime& runtime, Side side)
    : locals(runtime.memory(), side), runtime_(runtime), memory_(runtime.memory()), side_(side) {
  pages = &memory_.pages(side);
  use_this_stack();
}

Thread::~Thread() {
  reset();
  if (error_number != nullptr) memory_.release(*error_number);
}

void Thread::call_pointer(Address address, const Signature& signature, const Value* arguments, Value& result,
                          const Site& site) {
  if (address == 0) {
    throw Fault(Kind::null, site.where,
                "call through '{}', which is a null pointer; set it to a function first", site.name);
  }
  const auto index = static_cast<std::uint32_t>((address - first_function_address) / 16);
  const Signature* actual =
      function_address(index) == address ? runtime_.functions->signature(index) : nullptr;
  if (actual == nullptr) {
    throw Fault(Kind::bad_call, site.where, "call through '{}', which holds {:#x} and points to no function",
                site.name, address);
  }
  if (!suits(signature, *actual)) {
    throw Fault(Kind::bad_call, site.where,
                "'{}' is called as {}, but points to a function of the type {}; make the two agree",
                site.name, describe(signature), describe(*actual));
  }
  runtime_.functions->call(*this, index, arguments, result);
  if (is_integer(signature.result)) result.integer = wrap(signature.result, result.integer);
}

void Thread::catch_up() {
  if (ahead_of != nullptr) Offload::wait_for_regions(*this);
}

void Thread::use_this_stack() {
  thread_local const Address limit = find_stack_limit();
  stack_limit = limit;
}

void Thread::reset(std::size_t mark, std::size_t regions_kept) {
  while (regions.size() > regions_kept) Offload::abandon(*this);
  locals.release(mark);
  unwound_calls.clear();
  has_late_fault = false;
}

}  // namespace accsh::runtime
