// Finds the variable that the address of a failed access gives away, as that of `a[i + k]` gives `i`.
#pragma once

#include "ir/program.hpp"
#include "runtime/code.hpp"

namespace accsh::jit {

struct SolvedSubscript {
  const ir::Variable* variable = nullptr;  ///< Null unless the address has the form of a `Subscript`.
  runtime::Subscript subscript;
};

SolvedSubscript solve_subscript(const ir::Node& address);

}  // namespace accsh::jit
