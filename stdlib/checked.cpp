#include "stdlib/checked.hpp"

#include <algorithm>
#include <system_error>

#include "stdlib/state.hpp"

namespace accsh::stdlib {
namespace {

/// Which argument of the call `pointer` came from, as a message names it.
std::string argument_name(const Call& call, Pointer pointer) {
  for (std::size_t index = 0; index < call.count; ++index) {
    if (call.types[index] != Scalar::ptr) continue;
    const Pointer given = call.arguments[index].pointer;
    const bool is_same = pointer.bounds == &runtime::no_bounds ? given.address == pointer.address
                                                               : given.bounds == pointer.bounds;
    if (is_same) return fmt::format("argument {}", index + 1);
  }
  return "an argument";
}

}  // namespace

void fail_argument(const Call& call, Pointer pointer, std::uint64_t bytes, bool is_write) {
  try {
    runtime::fail_range(*call.thread, {call.site->where, argument_name(call, pointer)}, pointer, bytes,
                        is_write);
  } catch (Fault& fault) {
    fault.diagnostic.message.insert(0, fmt::format("in '{}': ", call.site->name));
    throw;
  }
}

void fail_unterminated(const Call& call, Pointer string, std::size_t bytes) {
  if (bytes == 0) fail_argument(call, string, 1, false);
  throw Fault(Kind::bounds, call.site->where,
              "'{}' reads past the end of a string: its {} bytes hold no terminating zero; make room for one",
              call.site->name, bytes);
}

std::uint64_t total_bytes(std::uint64_t count, std::uint64_t size) {
  std::uint64_t bytes = 0;
  return __builtin_mul_overflow(count, size, &bytes) ? unlimited : bytes;
}

std::uint64_t room_at(Pointer pointer) {
  const std::uint64_t size = runtime::extent_of(*pointer.bounds),
                      offset = pointer.address - pointer.bounds->base;
  return offset < size ? size - offset : 0;
}

std::string_view fetch_rest(Pointer pointer) {
  const std::uint64_t bytes = room_at(pointer);
  if (bytes == 0 || !pointer.allows(bytes, false)) return {};
  return {reinterpret_cast<const char*>(pointer.address), bytes};
}

std::wstring wide_string_at(const Call& call, Pointer pointer, std::size_t most) {
  const std::size_t bytes = room_at(pointer);
  std::wstring text;
  while (text.size() < most) {
    const std::size_t offset = text.size() * sizeof(wchar_t);
    if (offset + sizeof(wchar_t) > bytes) fail_unterminated(call, pointer, bytes);
    const auto letter = load<wchar_t>(call, pointer + offset);
    if (letter == 0) break;
    text += letter;
  }
  return text;
}

void store_wide_string(const Call& call, Pointer to, std::wstring_view text) {
  const std::wstring terminated(text);
  store_bytes(call, to,
              {reinterpret_cast<const char*>(terminated.c_str()), (text.size() + 1) * sizeof(wchar_t)});
}

void store_integer(const Call& call, Pointer to, std::uint64_t value, std::size_t bytes) {
  std::memcpy(writable(call, to, bytes), &value, bytes);
}

std::uint64_t room_left(const Call& call) {
  const std::uint64_t limit = call.thread->runtime().options().limits.memory;
  return limit == 0 ? unlimited
                    : limit - std::min(limit, call.thread->memory().used_bytes(runtime::Side::host));
}

void require_room(const Call& call, std::uint64_t bytes) {
  if (bytes <= room_left(call)) return;
  throw Fault(Kind::out_of_memory, call.site->where,
              "'{}' needs {} bytes to work in, but the limit on memory leaves {}", call.site->name, bytes,
              room_left(call));
}

Pointer errno_cell(const Call& call) {
  runtime::Allocation*& cell = call.thread->error_number;
  if (cell == nullptr)
    cell = &call.thread->memory().adopt(&call.thread->error_number_value, sizeof(int), true, nullptr);
  return cell->pointer();
}

void set_errno(const Call& call, int code) { store(call, errno_cell(call), code); }

std::string error_text(int code) { return std::generic_category().message(code); }

}  // namespace accsh::stdlib
