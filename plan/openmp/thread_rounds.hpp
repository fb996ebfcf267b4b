// The threads of an OpenMP team in a kernel, as the iterations of a vector loop. A barrier ends a thread's
// iteration, and the loop runs round after round, in which each thread goes on where it stopped. So it needs
// nothing of the device.
//
//     a = f(t); barrier; g(a);    =>    do for t <vector> { switch (stop[t])
//                                           0: a = f(t); saved[t] = a; stop[t] = 1; continue;
//                                           1: a = saved[t]; g(a); stop[t] = done; }
//                                       while (some thread has stopped);
#pragma once

#include "plan/context.hpp"

namespace accsh::plan {

/// Marks where a thread waits for another by other means than a barrier, and so must let it run.
inline constexpr ir::Builtin yield_to_team{.name = "yield", .kind = ir::Builtin::Kind::marker};

/// `body` is what each of `size` threads runs; the i64 `thread` is its number. It stops at each call of
/// `yield_to_team`, and of the `barrier` and `await_turn` of `ir::team_call`. No team is larger than
/// `capacity`.
void emit_thread_rounds(Block body, Variable* thread, const Expr& size, std::int64_t capacity,
                        std::uint32_t& label_count, Emitter& out);

}  // namespace accsh::plan
