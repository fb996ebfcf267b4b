// Gives the interpreter's reductions the bits of the sequential program. See `begin_partial` and
// `finish_partial` for the code that this changes.
#include <algorithm>

#include "analysis/updates.hpp"
#include "plan/lowering.hpp"
#include "plan/reductions/reduce.hpp"

namespace accsh::plan {
namespace {

Block::iterator find_assignment(Block::iterator first, Block::iterator last,
                                const std::function<bool(const ir::Assign&)>& matches) {
  return std::find_if(first, last, [&](const Stmt& stmt) {
    return stmt.is<ir::Assign>() && matches(*stmt.as<ir::Assign>());
  });
}

bool begins_partial(const ir::Assign& assign) {
  return assign.variable->is_accumulator && is_float(assign.variable->scalar) &&
         assign.value->op == Op::constant;
}

/// `partial = identity; loop; value = partial; target = target op value`. Code that does more than accumulate
/// could tell where the partial result began, and is left alone.
void chain_loop_partial(Block& code, Block::iterator start) {
  Variable* partial = start->as<ir::Assign>()->variable;
  const auto copy = find_assignment(start, code.end(),
                                    [&](const ir::Assign& next) { return is_read_of(next.value, partial); });
  if (copy == code.end() || !accumulation(partial, Block(start + 1, copy))) return;
  const auto finish = find_assignment(copy, code.end(), [&](const ir::Assign& next) {
    const std::vector<Expr>& operands = next.value->operands;
    return operands.size() == 2 && is_read_of(operands[0], next.variable) &&
           is_read_of(operands[1], copy->as<ir::Assign>()->variable);
  });
  if (finish == code.end()) return;
  Expr& folded = finish->as<ir::Assign>()->value;
  start->as<ir::Assign>()->value = folded->operands[0];
  folded = Expr(folded->operands[1]);
}

void chain_loop_partials(Block& code) {
  for (auto stmt = code.begin(); stmt != code.end(); ++stmt) {
    if (stmt->is<ir::Assign>() && begins_partial(*stmt->as<ir::Assign>())) chain_loop_partial(code, stmt);
    ir::for_each_block(*stmt, chain_loop_partials);
  }
}

void chain_gang_partial(Lowering& lowering, const Reduced& what, Variable* partial, Variable* target) {
  Block& code = lowering.body();
  const auto sets = [&](const Variable* variable) {
    return find_assignment(code.begin(), code.end(),
                           [&](const ir::Assign& assign) { return assign.variable == variable; });
  };
  const auto start = sets(partial), aim = sets(target);
  if (what.from_nan != ir::Reduction::FromNan::unspecified) return;
  if (start == code.end() || aim > start || !begins_partial(*start->as<ir::Assign>())) return;
  // The kernel may also use the result by itself, as in setting it before the loop.
  const Expr place = aim->as<ir::Assign>()->value;
  const auto uses_result = [&](const Stmt& stmt) {
    return &stmt != &*aim && mentions(stmt, place->variable());
  };
  if (place->op != Op::read || std::ranges::any_of(code, uses_result)) return;
  if (!accumulation(partial, Block(start + 1, code.end()))) return;

  const Reduced::Number& number = what.numbers[0];
  start->as<ir::Assign>()->value = ir::load(number.type, ir::read(target), access_for(what, number));
  // To add a zero that is not negative would lose the sign of one that is.
  const Expr neutral =
      what.op == ir::ReductionOp::add ? ir::floating(number.type, -0.0L) : identity(what.op, number);
  code.emplace_back(ir::Store{ir::read(target), neutral, access_for(what, number)},
                    lowering.kernel.site.where);
}

}  // namespace

void reduce_in_order(Lowering& lowering, const VariableMap& names) {
  for (const GangReduction& reduction : lowering.kernel.reductions)
    chain_gang_partial(lowering, reduction.what, names.at(reduction.partial), names.at(reduction.target));
  chain_loop_partials(lowering.body());
}

}  // namespace accsh::plan
