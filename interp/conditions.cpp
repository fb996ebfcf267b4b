// Comparisons, and the branches that test them without making a 0 or 1 first.
#include "interp/expression_compiler.hpp"
#include "ir/build.hpp"

namespace accsh::interp {
namespace {

using ir::Op;

/// The instructions for one relation. The branches are indexed by the outcome that jumps: with a NaN,
/// "not less" is not "greater or equal".
struct Relation {
  Operation to_value;
  std::array<Operation, 2> branch;
  std::array<Operation, 2> branch_immediate;
};

Relation relation_of(Op op) {
  using enum Operation;
  switch (op) {
    case Op::equal: return {equal, {if_not_equal, if_equal}, {if_not_equal_immediate, if_equal_immediate}};
    case Op::not_equal:
      return {not_equal, {if_equal, if_not_equal}, {if_equal_immediate, if_not_equal_immediate}};
    case Op::less: return {less, {if_not_less, if_less}, {if_not_less_immediate, if_less_immediate}};
    default:
      return {less_equal,
              {if_not_less_equal, if_less_equal},
              {if_not_less_equal_immediate, if_less_equal_immediate}};
  }
}

bool is_comparison(Op op) { return op >= Op::equal && op <= Op::less_equal; }

Scalar compared_as(Scalar type) {
  if (is_float(type)) return type;
  return type == Scalar::u64 || type == Scalar::ptr ? Scalar::u64 : Scalar::i64;
}

}  // namespace

void ExpressionCompiler::compare(const ir::Node& node, Register result) {
  out_.emit(relation_of(node.op).to_value, compared_as(node.operands[0]->type),
            {result, value(node.operands[0]), value(node.operands[1])});
}

void ExpressionCompiler::branch(const ir::Expr& condition, bool when, Label target) {
  const Assembler::Scope scope(out_);
  const ir::Expr& plain = without_free_conversions(condition);
  if (const std::optional<std::int64_t> constant = ir::constant_of(plain)) {
    if ((*constant != 0) == when) out_.emit(Operation::jump, {target});
  } else if (is_comparison(plain->op) && plain->operands[0]->type != Scalar::f80) {
    branch_on_comparison(*plain, when, target);
  } else if (plain->op != Op::select || !branch_on_choice(*plain, when, target)) {
    out_.emit(relation_of(Op::not_equal).branch_immediate[when ? 1 : 0], {target, value(plain)});
  }
}

void ExpressionCompiler::branch_on_comparison(const ir::Node& node, bool when, Label target) {
  const ir::Expr& left = node.operands[0];
  const ir::Expr& right = node.operands[1];
  const bool is_ordering = node.op == Op::less || node.op == Op::less_equal;
  if (!is_ordering && is_integer(left->type) && ir::constant_of(right) == 0) {
    branch(left, when == (node.op == Op::not_equal), target);
    return;
  }

  const Scalar type = compared_as(left->type);
  const bool takes_immediate = type == Scalar::i64 || (type == Scalar::u64 && !is_ordering);
  const auto with_immediate = [&](Op op, bool outcome, const ir::Expr& tested, const ir::Expr& constant) {
    out_.emit(relation_of(op).branch_immediate[outcome ? 1 : 0], {target, value(tested)})
        .set_wide(constant->integer());
  };
  if (takes_immediate && right->op == Op::constant) {
    with_immediate(node.op, when, left, right);
  } else if (takes_immediate && is_ordering && left->op == Op::constant) {
    with_immediate(node.op == Op::less ? Op::less_equal : Op::less, !when, right, left);
  } else {
    out_.emit(relation_of(node.op).branch[when ? 1 : 0], type, {target, value(left), value(right)});
  }
}

/// `&&` and `||` are choices with one constant arm. Gives false for any other.
bool ExpressionCompiler::branch_on_choice(const ir::Node& node, bool when, Label target) {
  const bool first_is_constant = node.operands[1]->op == Op::constant;
  const std::optional<std::int64_t> constant = ir::constant_of(node.operands[first_is_constant ? 1 : 2]);
  if (!constant) return false;
  const Label past = out_.new_label();
  branch(node.operands[0], first_is_constant, (*constant != 0) == when ? target : past);
  branch(node.operands[first_is_constant ? 2 : 1], when, target);
  out_.bind(past);
  return true;
}

}  // namespace accsh::interp
