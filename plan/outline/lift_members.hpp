// Makes arguments of the pointers and sizes that a kernel loads from a struct, so that every later pass
// treats them as it does variables: the host knows the bounds and the trip counts, and the code is made for
// them.
//
// The host often knows what the device's copy of the struct holds. Otherwise it guesses that from its own:
// the kernel then compares them first, and runs a general version of itself if one differs. Needs: the host
// can test that nothing which the kernel writes lies in the struct.
//
//     for i < s->n  s->a[i] = 0;    =>    if (s->n == n && s->a == a) for i < n  a[i] = 0;
//                                         else                        for i < s->n  s->a[i] = 0;
#pragma once

#include <optional>

#include "plan/context.hpp"

namespace accsh::plan {

struct GeneralVersion {
  Variable* has_guess = nullptr;  ///< These two are the host's.
  Variable* is_certain = nullptr;
  Block test;
  Expr holds;  ///< What the test finds.
  Block body;  ///< It has its own variables, but for those of the kernel's reductions.
};

/// Comes after `capture_variables`. Nothing if the kernel is left as it is.
std::optional<GeneralVersion> lift_members(const Context& context, Kernel& kernel, Emitter& host);

/// Makes the kernel choose between its body and the general version.
void add_general_version(Kernel& kernel, GeneralVersion general, ir::Arena& arena);

}  // namespace accsh::plan
