#include "interp/activation.hpp"

#include <cstring>
#include <memory>
#include <utility>

#include "interp/code_cache.hpp"
#include "interp/fault_values.hpp"
#include "interp/fragments.hpp"
#include "runtime/fault_details.hpp"
#include "runtime/faults.hpp"
#include "runtime/runtime.hpp"
#include "runtime/zeroes.hpp"
#include "support/native_thread.hpp"

namespace accsh::interp {

using runtime::Value;

/// Frames are wider than native ones, so this is many times the usual 8 MB. Only pages in use cost memory.
struct RegisterStack : runtime::Attachment {
  explicit RegisterStack(std::size_t threads) : size(affordable_stack(2 * large_stack_bytes, threads)) {}

  std::size_t size;
  runtime::Zeroes memory{size};
  std::byte* start = memory.as<std::byte>();
  Activation* innermost = nullptr;
};

namespace {

/// The caller of an activation's first frame. It has room for the result, then for that frame's header.
constexpr std::array<Instruction, 2> host_call{
    {{Opcode::call, 0, value_bytes + header_bytes}, {Opcode::stop}}};

RegisterStack& stack_of(runtime::Thread& thread) {
  if (!thread.interpreter) thread.interpreter = std::make_unique<RegisterStack>(thread.seat.size);
  return static_cast<RegisterStack&>(*thread.interpreter);
}

void copy_register(void* to, const void* from, Scalar type) {
  for (std::int32_t byte = 0; byte < register_bytes(type); byte += slot_bytes) {
    std::memmove(static_cast<std::byte*>(to) + byte, static_cast<const std::byte*>(from) + byte, slot_bytes);
  }
}

/// The values may lie where the frame begins.
void pass_arguments(const Signature& signature, const Value* values, std::byte* frame) {
  for (const Scalar type : signature.parameters) {
    copy_register(frame, values++, type);
    frame += register_bytes(type);
  }
}

}  // namespace

Activation::Activation(runtime::Thread& running, CodeCache& cache)
    : thread(running),
      cache_(cache),
      stack_(stack_of(running)),
      outer_(std::exchange(stack_.innermost, this)) {
  stack_end = stack_.start + stack_.size;
}

Activation::~Activation() { stack_.innermost = outer_; }

void Activation::run(Code& code, const Value* arguments, Value& result) {
  const Instruction* entry = prepare(code);
  std::byte* base =
      outer_ != nullptr ? outer_->frame_ + header_of(outer_->frame_).code->frame_bytes : stack_.start;
  const auto native_stack = reinterpret_cast<runtime::Address>(__builtin_frame_address(0));
  if (native_stack < thread.stack_limit || stack_end - base < host_call[0].b + code.frame_bytes) {
    runtime::fail_stack_overflow(code.site_of(entry));
  }

  std::byte* frame = base + host_call[0].b;
  header_of(frame) = {host_call.data(), &code};
  pass_arguments(code.function.signature, arguments, frame);
  at(entry, frame);
  try {
    dispatch(*this, entry, frame);
  } catch (Fault& fault) {
    if (fault.diagnostic.where == site().where) {
      runtime::add_details(fault.diagnostic, site(),
                           values_at(*header_of(frame_).code, instruction_, frame_, thread.runtime()));
    }
    note_unwound_calls(fault.diagnostic);
    throw;
  }
  copy_register(&result, base, code.function.signature.result);
}

void Activation::note_unwound_calls(const Diagnostic& fault) {
  const bool called_out =
      instruction_->opcode == Opcode::call_outside || instruction_->opcode == Opcode::call_pointer;
  if (called_out && fault.where != site().where) thread.unwound_calls.push_back(&site());
  while (header_of(frame_).call != host_call.data()) {
    const Instruction* call = header_of(frame_).call;
    thread.unwound_calls.push_back(&at(call, frame_ - call->b).site());
  }
}

void Activation::fail_access(runtime::Pointer pointer, std::uint64_t bytes, bool is_write) const {
  runtime::fail_access(thread, site(), pointer, bytes, is_write);
}

void Activation::fail_range(runtime::Pointer pointer, std::uint64_t bytes, bool is_write) const {
  runtime::fail_range(thread, site(), pointer, bytes, is_write);
}

void Activation::fail_division() const { runtime::fail_division(site()); }
void Activation::fail_stack_overflow() const { runtime::fail_stack_overflow(site()); }
void Activation::fail(Kind kind) const { throw Fault(kind, site().where, "{}", site().name); }

const Instruction* Activation::prepare(Code& code) { return cache_.prepare(code, thread.runtime()); }

const Value* Activation::arguments() const {
  return reinterpret_cast<const Value*>(frame_ + instruction_->b);
}

void Activation::set_result(Scalar type, const Value& result) {
  copy_register(frame_ + instruction_->a, &result, type);
}

void Activation::call_builtin() {
  const OutsideCall& outside = *instruction_->wide<OutsideCall*>();
  const std::vector<Scalar>& types = outside.signature.parameters;
  runtime::Call call{&thread, outside.site, arguments(), types.data(), types.size(), {}};
  outside.invoke(call);
  if (outside.signature.result != Scalar::none) set_result(outside.signature.result, call.result);
}

void Activation::call_outside() {
  const OutsideCall& outside = *instruction_->wide<OutsideCall*>();
  Value result{};
  cache_.functions().call(thread, outside.function, arguments(), result);
  set_result(outside.signature.result, result);
}

const Instruction* Activation::run_compiled(HotSpot& spot) {
  Code& code = *header_of(frame_).code;
  if (spot.entry.load(std::memory_order_acquire) == nullptr) cache_.heat_up(code, spot);
  const runtime::Entry entry = spot.entry.load(std::memory_order_acquire);
  if (entry == nullptr) return instruction_;

  Value result{};
  if (spot.stmt != nullptr) {
    const Value frame{.integer = reinterpret_cast<std::int64_t>(frame_)};
    entry(thread, &frame, result);
    return &code.instructions[target_of(code, spot, result.integer) - 1];
  }

  const Signature& signature = code.function.signature;
  auto* const values = reinterpret_cast<Value*>(frame_ + instruction_->b);
  const std::byte* parameter = frame_;
  for (Value* value = values; const Scalar type : signature.parameters) {
    copy_register(value++, parameter, type);
    parameter += register_bytes(type);
  }
  entry(thread, values, result);
  copy_register(frame_ + code.result, &result, signature.result);
  return &code.instructions.back() - 1;
}

Code* Activation::call_pointer(runtime::Address address) {
  OutsideCall& outside = *instruction_->wide<OutsideCall*>();
  Code* target = outside.last_target.load(std::memory_order_acquire);
  if (target == nullptr || function_address(target->function.index) != address) {
    target = cache_.code_at(address, outside);
    outside.last_target.store(target, std::memory_order_release);
  }
  if (target != nullptr) {
    pass_arguments(outside.signature, arguments(), frame_ + instruction_->b);
    return target;
  }
  Value result{};
  thread.call_pointer(address, outside.signature, arguments(), result, *outside.site);
  set_result(outside.signature.result, result);
  return nullptr;
}

}  // namespace accsh::interp
