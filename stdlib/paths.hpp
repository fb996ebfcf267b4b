// How a builtin reaches a file by its path or its descriptor: only as the sandbox allows.
#pragma once

#include "stdlib/checked.hpp"
#include "stdlib/state.hpp"

namespace accsh::stdlib {

/// `descriptor` if the script may use it, else one that the system refuses with `EBADF`.
inline int permitted(const Call& call, int descriptor) {
  State& state = state_of(call);
  return state.options.allow_files && state.streams.has_descriptor(descriptor) ? descriptor : -1;
}

/// Gives `action` the path, unless the sandbox forbids files.
template <typename Action>
int on_path(const Call& call, Pointer path, Action action) {
  const std::string name = copy_of_string(call, path);
  if (!state_of(call).options.allow_files) return failure(call, EACCES);
  return with_errno(call, action(name.c_str()));
}

}  // namespace accsh::stdlib
