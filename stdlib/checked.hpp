// How a builtin touches the script's memory: only through these, which fault at the call if it may not.
//
// The system's functions are given ranges or copies, never a bare string of the script's: another script
// thread could overwrite its terminator while they read.
#pragma once

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <limits>
#include <string>
#include <string_view>

#include "runtime/faults.hpp"
#include "runtime/thread.hpp"
#include "stdlib/table.hpp"
#include "stdlib/text_search.hpp"

namespace accsh::stdlib {

using runtime::null_pointer;

constexpr std::size_t unlimited = std::numeric_limits<std::size_t>::max();

inline bool is_null(Pointer pointer) { return pointer.address == 0; }
inline Pointer operator+(Pointer pointer, std::uint64_t bytes) {
  return {pointer.address + bytes, pointer.bounds};
}

[[noreturn]] void fail_argument(const Call& call, Pointer pointer, std::uint64_t bytes, bool is_write);

inline runtime::Monitor* monitor_of(const Call& call) { return call.thread->memory().monitor; }

[[gnu::always_inline]] inline const char* readable(const Call& call, Pointer pointer, std::uint64_t bytes) {
  if (bytes != 0 && !pointer.allows(bytes, false)) fail_argument(call, pointer, bytes, false);
  if (runtime::Monitor* monitor = monitor_of(call))
    monitor->read(pointer, bytes, runtime::Monitor::Reading::passes_on, *call.site);
  return reinterpret_cast<const char*>(pointer.address);
}
[[gnu::always_inline]] inline char* writable(const Call& call, Pointer pointer, std::uint64_t bytes) {
  if (bytes != 0 && !pointer.allows(bytes, true)) fail_argument(call, pointer, bytes, true);
  if (runtime::Monitor* monitor = monitor_of(call)) monitor->written(pointer, bytes, *call.site);
  return reinterpret_cast<char*>(pointer.address);
}

/// `count * size`, or a number that no allocation has if that overflows.
std::uint64_t total_bytes(std::uint64_t count, std::uint64_t size);

/// The bytes from `pointer` to the end of its allocation, if they are current as they are; else none.
[[gnu::always_inline]] inline std::string_view bytes_at_hand(Pointer pointer) {
  const std::uint64_t size = pointer.bounds->size, offset = pointer.address - pointer.bounds->base;
  return {reinterpret_cast<const char*>(pointer.address), offset < size ? size - offset : 0};
}

/// The same once they have been made current.
[[gnu::cold]] std::string_view fetch_rest(Pointer pointer);

/// The bytes from `pointer` to the end of its allocation, and their number; none if it is outside.
std::uint64_t room_at(Pointer pointer);
[[gnu::always_inline]] inline std::string_view rest_of(Pointer pointer) {
  if (const std::string_view bytes = bytes_at_hand(pointer); !bytes.empty()) return bytes;
  return fetch_rest(pointer);
}

[[noreturn]] void fail_unterminated(const Call& call, Pointer string, std::size_t bytes);

/// The string at `pointer`, without its terminator, which an array of `most` characters need not have.
[[gnu::always_inline]] inline std::string_view string_at(const Call& call, Pointer pointer,
                                                         std::size_t most = unlimited) {
  const std::string_view bytes = rest_of(pointer).substr(0, most);
  const std::size_t length = length_in(bytes);
  if (length == bytes.size() && length < most) fail_unterminated(call, pointer, length);
  if (runtime::Monitor* monitor = monitor_of(call))
    monitor->read(pointer, std::min(length + 1, bytes.size()), runtime::Monitor::Reading::uses, *call.site);
  return bytes.substr(0, length);
}
std::wstring wide_string_at(const Call& call, Pointer pointer, std::size_t most = unlimited);

/// The same as a copy, for a function of the system's.
inline std::string copy_of_string(const Call& call, Pointer pointer) {
  return std::string(string_at(call, pointer));
}

inline void store_bytes(const Call& call, Pointer to, std::string_view bytes) {
  if (!bytes.empty()) std::memmove(writable(call, to, bytes.size()), bytes.data(), bytes.size());
}

/// As `memmove`. Most strings are short enough for two words, which may overlap.
[[gnu::always_inline]] inline void move_text(char* to, std::string_view text) {
  const auto move_ends = [&]<typename Word>(Word first) {
    Word last = 0;
    const std::size_t rest = text.size() - sizeof(Word);
    std::memcpy(&first, &text.front(), sizeof(Word));
    std::memcpy(&last, &text[rest], sizeof(Word));
    std::memcpy(to, &first, sizeof(Word));
    std::memcpy(to + rest, &last, sizeof(Word));
  };
  if (text.size() > 16) {
    std::memmove(to, text.data(), text.size());
  } else if (text.size() >= 8) {
    move_ends(std::uint64_t{});
  } else if (text.size() >= 4) {
    move_ends(std::uint32_t{});
  } else if (text.size() >= 2) {
    move_ends(std::uint16_t{});
  } else if (!text.empty()) {
    *to = text.front();
  }
}

/// Stores `text` and a terminator.
[[gnu::always_inline]] inline void store_string(const Call& call, Pointer to, std::string_view text) {
  char* place = writable(call, to, text.size() + 1);
  move_text(place, text);
  place[text.size()] = '\0';
}
void store_wide_string(const Call& call, Pointer to, std::wstring_view text);

template <typename T>
T load(const Call& call, Pointer from) {
  T value;
  std::memcpy(&value, readable(call, from, sizeof(T)), sizeof(T));
  return value;
}

template <typename T>
void store(const Call& call, Pointer to, const T& value) {
  std::memcpy(writable(call, to, sizeof(T)), &value, sizeof(T));
}

/// Stores the low `bytes` of `value`.
void store_integer(const Call& call, Pointer to, std::uint64_t value, std::size_t bytes);

inline Pointer load_pointer(const Call& call, Pointer from) {
  return call.thread->look_up(load<runtime::Address>(call, from));
}

/// For a pointer into its allocation, which is all that the library makes.
inline void store_pointer(const Call& call, Pointer to, Pointer value) { store(call, to, value.address); }

/// The bytes that the engine's limit on memory leaves for a call's own use; and a fault if they are too few.
std::uint64_t room_left(const Call& call);
void require_room(const Call& call, std::uint64_t bytes);

/// The `errno` of the script's thread, which is not the host's.
Pointer errno_cell(const Call& call);
void set_errno(const Call& call, int code);

/// Passes on the result of a system function and, if it is negative, the `errno` that it left.
template <typename Result>
Result with_errno(const Call& call, Result result) {
  if (result < 0) set_errno(call, errno);
  return result;
}

/// Sets `errno` and gives -1, which is `EOF` too.
inline int failure(const Call& call, int code) {
  set_errno(call, code);
  return -1;
}

/// What `strerror` says.
std::string error_text(int code);

}  // namespace accsh::stdlib
