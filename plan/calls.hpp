// Which functions a kernel can call, and how the body of one takes the place of a call.
#pragma once

#include "plan/context.hpp"

namespace accsh::plan {

/// What a kernel calls for `function`: the one that `bind` names, or itself.
const ir::Function& device_version(const ir::Function& function);

/// Throws a `no-device-code` error if the code, or a function that it calls, uses the host's state.
void require_device_code(const Block& code);

/// Leaves each call through a pointer only its way to the script's functions: see ir/native.hpp.
void drop_native_calls(Block& code, ir::Arena& arena);

/// The globals of the functions that `code` calls, at any depth.
VariableList globals_of_callees(const Block& code);

/// Whether a routine's body has a loop that is parallel, or may turn out to be.
bool has_parallel_loops(const Block& body);

/// Whether the code, or a function that it calls, calls `free`.
bool may_free(const Block& code);

bool is_recursive(const ir::Function& function);

/// Whether a function is so small and plain that loops which call it are better analysed with its body.
bool is_small(const ir::Function& function);

/// Emits a call through a pointer as a choice among the functions that it may point to.
void emit_dispatch(const Context& context, const ir::Call& call, Emitter& out);

/// Emits a copy of `callee` that does what `call` does. Its labels are numbered from `label_count`.
void emit_inline(const ir::Call& call, const ir::Function& callee, std::uint32_t& label_count, Emitter& out);

}  // namespace accsh::plan
