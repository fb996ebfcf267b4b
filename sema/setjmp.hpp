// `setjmp`, in plain IR. `longjmp` unwinds as a fault does, so a function that calls `setjmp` makes its other
// calls through a builtin that catches the jumps to it. Its own frame never unwinds, and its variables keep
// their values.
//
//     if (setjmp(place)) ...        =>     frame = new_jump_frame(); ...
//     work(x);                             mark_jump(place, frame, 1); value = 0; landing_1: if (value) ...
//                                          jump = guarded_call(work, frame, x);
//                                          if (jump) { value = low half of jump; goto landing_(high half); }
#pragma once

#include "sema/context.hpp"

namespace accsh::sema {

/// Rewrites each new function that calls `setjmp`. Needs: its calls fit their callees.
void expand_setjmp(Context& cx);

}  // namespace accsh::sema
