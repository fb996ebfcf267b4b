#include "stdlib/native/bridge.hpp"

#include <cstring>

#include "ir/function_at.hpp"
#include "stdlib/checked.hpp"
#include "stdlib/mpi/context.hpp"
#include "stdlib/state.hpp"
#include "stdlib/stream_use.hpp"
#include "support/offload.hpp"

namespace accsh::stdlib::native {
namespace {

using runtime::Address;
using runtime::Value;

/// The layout, the function and the place for the result.
constexpr std::size_t leading_arguments = 3;

Address address_in(const std::byte* bytes) {
  Address address = 0;
  std::memcpy(&address, bytes, sizeof address);
  return address;
}

/// A scalar as a register holds it.
Value value_in(const runtime::Thread& thread, Scalar type, const std::byte* bytes) {
  Value value{};
  std::memcpy(&value, bytes, size_of(type));
  if (is_integer(type)) value.integer = wrap(type, value.integer);
  if (type == Scalar::ptr) value.pointer = thread.look_up(address_in(bytes));
  return value;
}

void store_result(const Call& call, const Passed& result, const std::byte* bytes) {
  const Pointer place = call.arguments[2].pointer;
  if (is_null(place)) return;
  if (result.is_string) state_of(call).adoptions.adopt_string(call, address_in(bytes), false);
  std::memcpy(writable(call, place, result.size), bytes, result.size);
}

void require_usable(const Call& call, Pointer pointer, std::string_view what) {
  // Memory that was adopted is the library's to take back, also after `accsh_disown`.
  const runtime::Allocation* object = runtime::allocation_of(pointer);
  if (object != nullptr && !object->is_live && object->origin != runtime::Origin::foreign) {
    runtime::fail_range(*call.thread, {call.site->where, fmt::format("{} of {}", what, call.site->name)},
                        pointer, 1, false);
  }
  if (mpi::is_handle(call, pointer.address)) {
    throw Fault(Kind::unsupported, call.site->where,
                "{} of '{}' is a handle of MPI, which only accsh's own MPI functions understand; use a form "
                "of the function that takes none",
                what, call.site->name);
  }
  if (call.thread->memory().look_up(pointer.address, runtime::Side::device) == &runtime::no_bounds) return;
  throw Fault(Kind::device, call.site->where,
              "{} of '{}' points into the simulated memory of the interp device, which no native library can "
              "use; run with --device gpu, or pass the host's copy",
              what, call.site->name);
}

}  // namespace

std::optional<ir::NativeSymbol> Bridge::find(std::string_view name) {
  if (const auto known = symbols_.find(name); known != symbols_.end()) return known->second;
  const std::optional<ir::NativeSymbol> symbol = libraries_.find(std::string(name));
  if (symbol && symbol->size == sizeof(Address) && symbol->address % alignof(Address) == 0)
    hooks_.push_back(reinterpret_cast<Address*>(symbol->address));
  return symbols_[std::string(name)] = symbol;
}

const ir::Builtin& Bridge::builtin(std::string_view name) const {
  return name == direct_.name ? direct_ : through_pointer_;
}

const void* Bridge::layout(const ir::Type& result, std::span<const ir::Type* const> arguments) {
  return &route_for({result, arguments});
}

std::vector<std::uint32_t> Bridge::callbacks() {
  const std::scoped_lock lock(mutex_);
  std::vector<std::uint32_t> indices;
  indices.reserve(closures_.size());
  for (const auto& [index, closure] : closures_) indices.push_back(index);
  return indices;
}

const Bridge::Route& Bridge::route_for(CallLayout layout) {
  const std::scoped_lock lock(mutex_);
  auto& [kept, route] = *routes_.try_emplace(std::move(layout)).first;
  if (route == nullptr) route = std::make_unique<Route>(*this, kept);
  return *route;
}

void Bridge::invoke(Call& call) {
  const runtime::Watches::Pause pause(call.thread->memory().watches);
  catch_up(call);
  const Route& route = *reinterpret_cast<const Route*>(call.arguments[0].integer);
  const Address function = call.arguments[1].pointer.address;
  route.bridge.require_code(call, function);
  Convention::Frame frame(route.convention);
  route.bridge.pass_arguments(call, route.convention.layout(), frame);
  route.bridge.pass_hooks(call);
  const auto code = [&] { route.convention.call(function, frame); };
  route.bridge.visits_.call_out(call, std::cref(code));
  store_result(call, route.convention.layout().result, frame.result());
}

void Bridge::require_code(const Call& call, Address function) {
  const std::scoped_lock lock(mutex_);
  if (known_code_.contains(function)) return;
  if (!is_in_loaded_object(function)) {
    throw Fault(Kind::bad_call, call.site->where,
                "call through '{}', which holds {:#x} and points to no function", call.site->name, function);
  }
  known_code_.insert(function);
}

void Bridge::pass_arguments(const Call& call, const CallLayout& layout, Convention::Frame& frame) {
  for (std::size_t index = 0; index < layout.arguments.size(); ++index) {
    const Passed& passed = layout.arguments[index];
    Value value = call.arguments[leading_arguments + index];
    const void* bytes = &value;
    if (passed.is_record) {
      bytes = runtime::checked_range(*call.thread, {call.site->where, fmt::format("argument {}", index + 1)},
                                     value.pointer, passed.size, false);
    } else if (passed.scalar == Scalar::ptr) {
      value.pointer.address = pass_pointer(call, value.pointer, fmt::format("argument {}", index + 1));
    }
    if (passed.size != 0) std::memcpy(frame.argument(index), bytes, passed.size);
  }
  if (!layout.has_stored_functions && !expose_) return;
  const Reach::Translate translate = [&](Address function) { return callable(call, function); };
  Reach reach(*call.thread, layout, translate, expose_);
  for (std::size_t index = 0; index < layout.arguments.size(); ++index)
    reach.follow(frame.argument(index), layout.arguments[index].shape);
}

void Bridge::pass_hooks(const Call& call) {
  for (Address* hook : hooks_) {
    const Address stored = *hook;
    if (const Address native = callable(call, stored); native != stored) *hook = native;
  }
}

/// Functions and files are numbers that only the engine understands, whatever type their pointer is cast to.
Address Bridge::pass_pointer(const Call& call, Pointer pointer, std::string_view what) {
  if (Streams::is_handle(pointer.address))
    return reinterpret_cast<Address>(OpenStream(call, pointer)->file());
  require_usable(call, pointer, what);
  if (pointer.is_stray()) call.thread->note_stray(pointer);
  return callable(call, pointer.address);
}

/// Anything but the address of a script's function stays as it is.
Address Bridge::callable(const Call& call, Address function) {
  const ir::Function* target = ir::function_at(*program, function);
  if (target == nullptr || !target->is_defined || function_address(target->index) != function)
    return function;
  const std::scoped_lock lock(mutex_);
  if (const auto known = closures_.find(target->index); known != closures_.end())
    return known->second.address();
  if (target->type->is_variadic) {
    throw Fault(Kind::unsupported, call.site->where,
                "'{}' is given '{}', which takes '...'; a native library can only call a function of fixed "
                "parameters",
                call.site->name, target->name);
  }
  const Convention& convention = route_for({*target->type->element, target->type->parameters}).convention;
  const auto handler = [this, &convention, index = target->index,
                        name = target->name](Convention::Frame& frame) {
    const auto code = [&](const Call& outer) { run_callback(outer, index, convention.layout(), frame); };
    visits_.call_back(name, std::cref(code));
  };
  const Address address = closures_.try_emplace(target->index, convention, handler).first->second.address();
  known_code_.insert(address);
  return address;
}

void Bridge::run_callback(const Call& call, std::uint32_t index, const CallLayout& layout,
                          Convention::Frame& frame) {
  runtime::Thread& thread = *call.thread;
  const std::size_t mark = thread.locals.mark();
  const auto copy_of = [&](const Passed& record, const std::byte* bytes) {
    const Pointer copy = thread.locals.allocate(record.size, record.align, nullptr);
    std::memcpy(writable(call, copy, record.size), bytes, record.size);
    return Value{.pointer = copy};
  };
  std::vector<Value> arguments;
  arguments.reserve(layout.arguments.size() + 1);
  if (layout.result.is_record) arguments.push_back(copy_of(layout.result, frame.result()));
  for (std::size_t place = 0; place < layout.arguments.size(); ++place) {
    const Passed& passed = layout.arguments[place];
    const std::byte* bytes = frame.argument(place);
    arguments.push_back(passed.is_record ? copy_of(passed, bytes) : value_in(thread, passed.scalar, bytes));
  }

  Value result{};
  thread.runtime().functions->call(thread, index, arguments.data(), result);
  if (layout.result.scalar == Scalar::ptr)
    result.pointer.address = pass_pointer(call, result.pointer, "a callback's result");
  if (layout.result.is_record) {
    std::memcpy(frame.result(), reinterpret_cast<const void*>(arguments[0].pointer.address),
                layout.result.size);
    const Reach::Translate translate = [&](Address function) { return callable(call, function); };
    if (layout.has_stored_functions || expose_)
      Reach(thread, layout, translate, expose_).follow(frame.result(), layout.result.shape);
  } else {
    std::memcpy(frame.result(), &result, sizeof result);
  }
  thread.locals.release(mark);
}

}  // namespace accsh::stdlib::native
