// Where code may go round for ever, so that a back end can poll the alarm there.
#pragma once

#include <cstdint>
#include <set>

#include "ir/stmt.hpp"

namespace accsh::ir {

/// The labels that a later statement jumps back to. Every cycle passes one, or a turn of a `Loop` or `For`.
std::set<std::uint32_t> repeating_labels(const Block& code);

/// Whether only another thread may be able to end a loop, as it steps no variable towards its end. Host code
/// always polls in such a loop, so that it stops if that thread fails.
bool may_spin(const Loop& loop);

/// The variable that the last statement of a loop's step sets; null if that is no assignment.
Variable* stepped_variable(const Loop& loop);

}  // namespace accsh::ir
