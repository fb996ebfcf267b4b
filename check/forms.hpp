// What can be told of a function's accesses and variables before it runs.
#pragma once

#include <cstdint>
#include <string_view>

#include "plan/code.hpp"

namespace accsh::check {

/// Whether an expression only passes an operand on, which then need not have been set.
bool only_copies(const ir::Node& node);

/// The variables in registers that may hold a value that nothing has set.
plan::VariableSet find_doubtful(const ir::Function& function);

/// Whether the variable that `block[index]` declares is surely set before anything reads it.
bool is_set_at_once(const ir::Block& block, std::size_t index);

/// The atomic accesses that look at a flag: the code branches on what a read gives, or on whether what an
/// update gives equals something, as with the last of some tickets.
std::set<const ir::Atomic*> find_flag_tests(const ir::Block& code);

/// The bytes of the elements that an address indexes; 0 if it has no index.
std::uint32_t stride_of(const ir::Expr& address, Scalar type);

/// A store of the form `x = x op y`.
struct Update {
  const ir::Node* read = nullptr;  ///< The `x` on the right.
  std::string_view op;             ///< As `reduction` spells it. Empty if only some bits of `x` are replaced.
  bool always_stores = false;      ///< Whenever `x` is read.
  bool is_count = false;           ///< An integer takes a constant step.
};

/// As `plan::find_update`, and for a bit-field too.
Update find_update(const ir::Expr& target, const ir::Expr& value, const ir::Expr& guard);

/// For a value that `previous` has put aside, wholly or in part, so that it can be used again: the same in
/// terms of what `previous` has read. That is how `o[n++]` and `k = (s += x)` set `n` and `s`. Else null.
ir::Expr with_capture(const ir::Expr& value, const ir::Stmt* previous);

}  // namespace accsh::check
