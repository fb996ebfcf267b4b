// Where jumps make a loop, so that a back end can poll the alarm there.
#pragma once

#include <cstdint>
#include <set>

#include "ir/stmt.hpp"

namespace accsh::ir {

/// The labels that a later statement jumps back to. Every cycle passes one, or a turn of a `Loop` or `For`.
std::set<std::uint32_t> repeating_labels(const Block& code);

}  // namespace accsh::ir
