// The installed Open MPI, opened at run time, and the part of its binary interface that accsh uses. That is
// the same in versions 3 to 5, so building needs no MPI.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

namespace accsh::stdlib::mpi {

constexpr int any_source = -1;
constexpr int any_tag = -1;
constexpr int proc_null = -2;
constexpr int undefined = -32766;
constexpr int thread_multiple = 3;
constexpr std::uintptr_t in_place = 1;

/// Room for any text that Open MPI gives. A script's limits are 256 and 64.
using NativeText = std::array<char, 2048>;

/// The classes of errors that accsh finds itself.
enum ErrorClass : int {
  err_buffer = 1,
  err_count,
  err_type,
  err_tag,
  err_comm,
  err_rank,
  err_request,
  err_root,
  err_group,
  err_op,
  err_topology,
  err_dims,
  err_arg,
  err_truncate = 15,
  err_in_status = 18,
  err_pending,
  err_no_mem = 39,
};

/// `MPI_Status`, for a script too.
struct Status {
  int source = any_source;
  int tag = any_tag;
  int error = 0;
  int is_cancelled = 0;
  std::size_t bytes = 0;
};

/// Loads the library, which then stays. Gives what is missing, or nothing.
const std::string& load_library();

/// Of the loaded library. `find_symbol` gives null where `symbol` faults.
void* find_symbol(const char* name);
void* symbol(const char* name);

/// A string literal as a template's argument.
template <std::size_t Size>
struct Name {
  constexpr Name(const char (&literal)[Size]) { std::copy_n(literal, Size, text); }
  char text[Size]{};
};

/// Calls a function of the library. The arguments must have the very types of its parameters, with `void*`
/// for a handle.
template <Name Function, typename... Arguments>
int call_native(Arguments... arguments) {
  static void* const address = symbol(Function.text);
  return reinterpret_cast<int (*)(Arguments...)>(address)(arguments...);
}

/// One of the library's communicators, groups, datatypes or operations.
using Object = std::shared_ptr<void>;

inline Object predefined(const char* name) { return {Object(), symbol(name)}; }

/// The library frees it when the script has, and no call or request uses it any more.
template <Name Free>
Object owned(void* handle) {
  return {handle, [](void* last) {
            int has_ended = 0;
            call_native<"MPI_Finalized">(&has_ended);
            if (has_ended == 0) call_native<Free>(&last);
          }};
}

}  // namespace accsh::stdlib::mpi
