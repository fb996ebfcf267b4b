// Which variables a fault shows the values of, so that all back ends agree.
#pragma once

#include <unordered_map>
#include <vector>

#include "ir/program.hpp"

namespace accsh::ir {

constexpr std::size_t most_shown_variables = 8;

/// For each statement that has any: the program's own integers, floats and doubles that it reads itself, in
/// the order of its text. Where the plan has put a loop's counter or a temporary in the place of an index,
/// that counts as the index.
using ShownVariables = std::unordered_map<const Stmt*, std::vector<const Variable*>>;
ShownVariables find_shown_variables(const Block& code);

/// Whether an arm of an `If` only ends the program, as that of an `assert` does. Its fault is then the
/// `If`'s.
bool only_fails(const Block& arm);

}  // namespace accsh::ir
