// Chooses the values of a loop that must be finite for all that it computes to be so, and sums them into
// flags. Needs: the loop has no jump but `Continue`. A value that surely passes on to a later one is left
// out, and a variable that only builds on itself is looked at after its loop.
//
//     for j { d = x[j] - c; s = s + 1 / (d * d); }
//
//     =>    for j { d = x[j] - c; flag += 0 * (d * d); s = s + 1 / (d * d); }  flag += 0 * s;
#pragma once

#include <string_view>

#include "plan/code.hpp"

namespace accsh::plan {

constexpr std::string_view nan_flag_name = "nan flag";

/// Emits the loop with its flags, and gives a test of whether it has met a value that is not finite.
Expr emit_with_nan_probes(ir::For loop, Emitter& out);

}  // namespace accsh::plan
