// The builtins that instrumented code calls. Probes, the state and descriptions are passed as handles.
#pragma once

#include "ir/builtin.hpp"

namespace accsh::check::hook {

extern const ir::Builtin load;  ///< (Probe, pointer) gives the value's mark as an i32.
extern const ir::Builtin
    store;  ///< (Probe, pointer, value, and a mark unless it is clean), before the store.
extern const ir::Builtin atomic;  ///< (Probe, pointer, the previous value), after the access.
extern const ir::Builtin copy;    ///< (Probe that reads, Probe that writes, to, from, i64 bytes)
extern const ir::Builtin fill;    ///< (Probe, pointer, u8, i64 bytes)
extern const ir::Builtin use;     ///< (Probe, a mark that is not clean)

/// (Probe, pointer, mark, i32 Declared): a local in memory begins anew.
extern const ir::Builtin declare;
enum class Declared : std::uint8_t { plain, accumulator, carried };

extern const ir::Builtin end_scope;  ///< (Probe, pointer): and it ends.

extern const ir::Builtin past_row;        ///< (Probe, pointer, i64 subscript, i64 length of the row)
extern const ir::Builtin tick;            ///< (State), in a loop that may never end, and never load.
extern const ir::Builtin begin_kernel;    ///< (State, i32 is_openmp)
extern const ir::Builtin begin_loop;      ///< (State, LoopSite)
extern const ir::Builtin next_iteration;  ///< (State, i64 index)
extern const ir::Builtin end_loop;        ///< (State)

/// What stands for a builtin by which a team's threads meet; null for any other. Its arguments are
/// (State, the builtin, the builtin's own).
const ir::Builtin* stand_in_for(const ir::Builtin& builtin, bool in_library);

}  // namespace accsh::check::hook
