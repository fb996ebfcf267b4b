// The pieces that every reduction is made of, at any level and on any processor.
#pragma once

#include "plan/kernel.hpp"

namespace accsh::plan {

/// What a section holds. Throws for a type that cannot be reduced.
Reduced reduced_for(const ir::Reduction& reduction, ir::Arena& arena);

Expr identity(ir::ReductionOp op, const Reduced::Number& number);

/// `a op b`. Both are read more than once, so neither should load.
Expr combined(ir::ReductionOp op, const Reduced::Number& number, const Expr& a, const Expr& b);

/// The same for the value that a variable had, and the fold of all partial results.
Expr finished(const Reduced& what, const Reduced::Number& number, const Expr& before, const Expr& total);

/// Emits `*address = *address op value`.
void accumulate(const Reduced& what, const Reduced::Number& number, const Expr& address, const Expr& value,
                Emitter& out);

inline ir::Access access_for(const Reduced& what, const Reduced::Number& number) {
  return {.site = what.site, .align = align_of(number.type)};
}

/// Emits a loop over the elements, and within it `body` for each number, with its offset in bytes.
void for_each_number(const Reduced& what, std::shared_ptr<Schedule> schedule, Emitter& out,
                     const std::function<void(Emitter&, const Reduced::Number&, const Expr& offset)>& body);

/// A step in which the threads at `levels` fold their values of a variable, and each gets the result.

struct Fold {
  Variable* variable = nullptr;
  ir::ReductionOp op = ir::ReductionOp::add;
  Reduced::Number number;
  Levels levels;
};
void emit_fold(const Fold& fold, Emitter& out);
std::optional<Fold> fold_of(const Stmt& stmt);

/// Where the result has what a partial one has at `offset`.
Expr place_in(const Reduced& what, const Expr& target, const Expr& offset);

/// Whether all threads that reach a statement together must run it: it is a fold, or a loop that they share.
bool needs_whole_group(const Stmt& stmt);

}  // namespace accsh::plan
