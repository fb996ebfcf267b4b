#include "jit/host_routines.hpp"

#include <cstdarg>

#include "runtime/alarm.hpp"
#include "runtime/faults.hpp"
#include "runtime/offload.hpp"
#include "runtime/runtime.hpp"

namespace accsh::jit {
namespace {

using runtime::Address;
using runtime::Bounds;
using runtime::PageTable;
using runtime::Thread;

/// Runs what may fault at `site`. `next_word` gives the values of `shown` in turn.
template <typename Action, typename Words>
void with_details(const Site& site, std::span<const runtime::ShownVariable> shown, Words next_word,
                  Action action) {
  try {
    action();
  } catch (Fault& fault) {
    std::vector<ShownValue> values;
    values.reserve(shown.size());
    for (const runtime::ShownVariable& variable : shown) values.push_back(variable.with(next_word()));
    runtime::add_details(fault.diagnostic, site, std::move(values));
    throw;
  }
}

template <typename Action>
void fail_check(const CheckSite& check, std::va_list words, Action fail) {
  with_details(*check.site, check.shown, [&] { return va_arg(words, std::uint64_t); }, fail);
}

// These take their values as C does, since each check then needs only one call.
void fail_access(const CheckSite* check, const Thread& thread, std::uint64_t offset, const Bounds* bounds,
                 std::uint64_t bytes, std::uint64_t kind, ...) {
  std::va_list words;
  va_start(words, kind);
  fail_check(*check, words, [&] {
    const auto fail = (kind & block_access) != 0 ? runtime::fail_range : runtime::fail_access;
    fail(thread, *check->site, {bounds->base + offset, bounds}, bytes, (kind & write_access) != 0);
  });
  va_end(words);
}

void fail_division(const CheckSite* check, ...) {
  std::va_list words;
  va_start(words, check);
  fail_check(*check, words, [&] { runtime::fail_division(*check->site); });
  va_end(words);
}

bool resume_access(std::uint64_t offset, const Bounds* bounds, std::uint64_t bytes, std::uint64_t is_write) {
  return runtime::resume_access(bounds->base + offset, bounds, bytes, is_write != 0);
}

void fail_with(const Site& site, std::uint64_t kind) {
  Fault fault(static_cast<Kind>(kind), site.where, "{}", site.name);
  runtime::add_details(fault.diagnostic, site, {});
  throw std::move(fault);
}

void fail_alarm(const runtime::Alarm& alarm, const Site& site) { alarm.fail(site.where); }

const Bounds* look_up_slowly(const PageTable& pages, Address address) {
  return pages.look_up_slowly(address);
}

void note_stray(const Thread& thread, Address address, const Bounds* bounds) {
  thread.note_stray({address, bounds});
}

Address mirror_to_host(const Thread& thread, Address address) {
  return thread.runtime().offload().mirror().to_host(address);
}

Address mirror_to_device(const Thread& thread, Address address, const Bounds* bounds) {
  return thread.runtime().offload().mirror().to_device({address, bounds});
}

void note_unwound(Thread& thread, const Site* call) { thread.unwound_calls.push_back(call); }

std::uint64_t mark_locals(const Thread& thread) { return thread.locals.mark(); }
void release_locals(Thread& thread, std::uint64_t mark) { thread.locals.release(mark); }

const Bounds* make_local(Thread& thread, std::uint64_t size, std::uint64_t align, const Site* variable) {
  return thread.locals.allocate(size, align, variable).bounds;
}

const Bounds* replace_local(Thread& thread, Address address, const Bounds* bounds, std::uint64_t size,
                            std::uint64_t align, const Site* variable) {
  return thread.locals.replace({address, bounds}, size, align, variable).bounds;
}

void replace_global(const Thread& thread, const ir::Variable& global, std::uint64_t size,
                    const Site* variable) {
  thread.runtime().define_global(global.index, size, global.align, variable);
}

// These take the arguments in `values`, and leave the result in `call`.
void call_builtin(Thread& thread, const CallSite& site, const runtime::Value* values, runtime::Call& call) {
  const std::vector<Scalar>& types = site.signature.parameters;
  call.thread = &thread;
  call.site = site.site;
  call.arguments = values;
  call.types = types.data();
  call.count = types.size();
  call.result.pointer = runtime::null_pointer;
  site.builtin->invoke(call);
}

/// It is apart, so that other calls need no frame here.
void call_with_details(Thread& thread, const CallSite& site, const runtime::Value* values,
                       runtime::Call& call) {
  const auto next_word = [word = values + site.signature.parameters.size()]() mutable {
    return (word++)->integer;
  };
  with_details(*site.site, site.shown, next_word, [&] { call_builtin(thread, site, values, call); });
}

void call_pointer(Thread& thread, const CallSite& site, const runtime::Value* values, runtime::Call& call,
                  Address address) {
  call.result.pointer = runtime::null_pointer;
  thread.call_pointer(address, site.signature, values, call.result, *site.site);
}

void call_function(Thread& thread, std::uint64_t index, const runtime::Value* arguments,
                   runtime::Value& result) {
  thread.runtime().functions->call(thread, static_cast<std::uint32_t>(index), arguments, result);
}

}  // namespace

Symbols host_routines() {
  return {
      {"accsh.fail_access", number_of(&fail_access)},
      {"accsh.resume_access", number_of(&resume_access)},
      {"accsh.fail_division", number_of(&fail_division)},
      {"accsh.fail_stack_overflow", number_of(&runtime::fail_stack_overflow)},
      {"accsh.fail_with", number_of(&fail_with)},
      {"accsh.fail_alarm", number_of(&fail_alarm)},
      {"accsh.look_up_slowly", number_of(&look_up_slowly)},
      {"accsh.note_stray", number_of(&note_stray)},
      {"accsh.mirror_to_host", number_of(&mirror_to_host)},
      {"accsh.mirror_to_device", number_of(&mirror_to_device)},
      {"accsh.note_unwound", number_of(&note_unwound)},
      {"accsh.mark_locals", number_of(&mark_locals)},
      {"accsh.release_locals", number_of(&release_locals)},
      {"accsh.make_local", number_of(&make_local)},
      {"accsh.replace_local", number_of(&replace_local)},
      {"accsh.replace_global", number_of(&replace_global)},
      {"accsh.call_builtin", number_of(&call_builtin)},
      {"accsh.call_with_details", number_of(&call_with_details)},
      {"accsh.call_function", number_of(&call_function)},
      {"accsh.call_pointer", number_of(&call_pointer)},
  };
}

std::string host_look_up() {
  static_assert(sizeof(PageTable::Entry) == 16);
  return fmt::format(R"(
%Entry = type {{ i64, i32, i32 }}  ; first, reciprocal, slot_size

@accsh.pages = external global i8
@accsh.directory = external global i8
@accsh.no_bounds = external constant [3 x i64]
declare ptr @accsh.look_up_slowly(ptr, i64) cold nounwind

define ptr @accsh.look_up(i64 %address) alwaysinline nounwind {{
  %is_canonical = icmp ult i64 %address, {address_limit}
  br i1 %is_canonical, label %directory, label %slow
directory:
  %leaf_index = lshr i64 %address, {leaf_shift}
  %leaf_slot = getelementptr ptr, ptr @accsh.directory, i64 %leaf_index
  %leaf = load ptr, ptr %leaf_slot
  %has_leaf = icmp ne ptr %leaf, null
  br i1 %has_leaf, label %page, label %nothing
page:
  %page_number = lshr i64 %address, {page_bits}
  %index = and i64 %page_number, {leaf_mask}
  %entry = getelementptr %Entry, ptr %leaf, i64 %index
  %first = load i64, ptr %entry
  %is_regular = icmp sgt i64 %first, 0
  br i1 %is_regular, label %slots, label %slow
slots:
  %reciprocal_field = getelementptr %Entry, ptr %entry, i64 0, i32 1
  %reciprocal32 = load i32, ptr %reciprocal_field
  %reciprocal = zext i32 %reciprocal32 to i64
  %size_field = getelementptr %Entry, ptr %entry, i64 0, i32 2
  %size32 = load i32, ptr %size_field
  %size = zext i32 %size32 to i64
  %distance = sub i64 %address, %first
  %scaled = mul i64 %distance, %reciprocal
  %slot = lshr i64 %scaled, {reciprocal_bits}
  %offset = mul i64 %slot, %size
  %record = add i64 %first, %offset
  %bounds = inttoptr i64 %record to ptr
  ret ptr %bounds
nothing:
  ret ptr @accsh.no_bounds
slow:
  %found = call ptr @accsh.look_up_slowly(ptr @accsh.pages, i64 %address)
  ret ptr %found
}})",
                     fmt::arg("address_limit", 1ULL << PageTable::address_bits),
                     fmt::arg("leaf_shift", PageTable::page_bits + PageTable::leaf_bits),
                     fmt::arg("page_bits", PageTable::page_bits), fmt::arg("leaf_mask", PageTable::leaf_mask),
                     fmt::arg("reciprocal_bits", PageTable::reciprocal_bits));
}

}  // namespace accsh::jit
