#include "runtime/thread.hpp"

#include <algorithm>

#include "runtime/faults.hpp"
#include "runtime/futures/thread_futures.hpp"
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

Thread::Thread(Runtime& runtime, Side side)
    : locals(runtime.memory(), side),
      heap(runtime.memory(), side),
      runtime_(runtime),
      memory_(runtime.memory()),
      side_(side),
      futures_(std::make_unique<ThreadFutures>(futures_depth)) {
  pages = &memory_.pages(side);
  use_this_stack();
}

Thread::~Thread() {
  reset();
  if (error_number != nullptr) memory_.release(*error_number);
  for (const auto& [original, copy] : own_copies) memory_.release(*copy);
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

bool Thread::has_company() const { return seat.team != nullptr || runtime_.script_threads != 0; }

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
  futures_->reset();
  unwound_calls.clear();
  has_late_fault = false;
  if (mark != 0 || seat.level != 0) return;
  seat = {.team = seat.team,
          .wanted_threads = seat.wanted_threads,
          .chunking = seat.chunking,
          .chunk = seat.chunk};
}

}  // namespace accsh::runtime
