// The value of the expression after `#if` (C11 6.10.1).
#pragma once

#include <vector>

#include "grammar/context.hpp"

namespace accsh::grammar {

/// `tokens` are expanded, not empty, and have a number for each `defined`. Throws a Fault if they are
/// malformed.
bool evaluate_condition(Context& context, std::vector<Token> tokens);

}  // namespace accsh::grammar
