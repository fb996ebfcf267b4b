#include "plan/updates.hpp"

#include <algorithm>
#include <array>

#include "plan/effects.hpp"
#include "plan/kernel.hpp"

namespace accsh::plan {
namespace {

using ir::ReductionOp;
using MaybeOp = std::optional<ReductionOp>;
using MaybeUpdate = std::optional<Update>;

/// Takes conversions off for as long as `may_go(to, from)` holds.
template <typename Predicate>
Expr without_conversions(Expr expr, const Predicate& may_go) {
  while (expr->op == Op::convert && may_go(expr->type, expr->operands[0]->type)) expr = expr->operands[0];
  return expr;
}

Expr unconverted(const Expr& expr) {
  return without_conversions(expr, [](Scalar, Scalar) { return true; });
}

/// A conversion that drops a fraction is part of the value.
Expr unrounded(const Expr& expr) {
  return without_conversions(expr, [](Scalar to, Scalar from) { return is_float(to) || !is_float(from); });
}

bool is_extreme(ReductionOp op) { return op == ReductionOp::maximum || op == ReductionOp::minimum; }

MaybeOp operator_of(const ir::Node& node) {
  switch (node.op) {
    case Op::add:
    case Op::subtract: return ReductionOp::add;
    case Op::multiply: return ReductionOp::multiply;
    case Op::maximum: return ReductionOp::maximum;
    case Op::minimum: return ReductionOp::minimum;
    case Op::bit_and: return ReductionOp::bit_and;
    case Op::bit_or: return ReductionOp::bit_or;
    case Op::bit_xor: return ReductionOp::bit_xor;
    case Op::math:
      if (node.builtin()->name.starts_with("fmax")) return ReductionOp::maximum;
      return node.builtin()->name.starts_with("fmin") ? MaybeOp(ReductionOp::minimum) : std::nullopt;
    default: return std::nullopt;
  }
}

class UpdateMatcher {
 public:
  explicit UpdateMatcher(Expr target) : target_(std::move(target)) {}

  [[nodiscard]] MaybeUpdate find(const Expr& value, const Expr& guard) const {
    MaybeUpdate update = unconverted(value)->op == Op::select ? choice(value) : chain(value);
    if (!guard) return update;
    return update ? exact_if(!has_target(guard), update) : extremum(guard, value, true);
  }

 private:
  static MaybeUpdate exact_if(bool holds, MaybeUpdate update) {
    if (update) update->is_exact = update->is_exact && holds;
    return update;
  }

  [[nodiscard]] bool is_target(const Expr& expr) const { return ir::same(unconverted(expr), target_); }

  [[nodiscard]] bool has_target(const Expr& expr) const {
    if (target_->op == Op::read) return mentions(expr, target_->variable());
    return ir::same(expr, target_) ||
           std::ranges::any_of(expr->operands, [&](const Expr& operand) { return has_target(operand); });
  }

  /// Whether the conversions on top keep to integers or to floats, and to at least the target's size.
  [[nodiscard]] bool keeps_value(const Expr& expr) const {
    const auto is_harmless = [&](Scalar to, Scalar from) {
      return is_float(to) == is_float(from) && size_of(to) >= size_of(target_->type);
    };
    return without_conversions(expr, is_harmless)->op != Op::convert;
  }

  /// Whether the conversions on top keep the order of the target's values: those to reals do.
  [[nodiscard]] bool keeps_order(const Expr& expr) const {
    const auto is_harmless = [&](Scalar to, Scalar) {
      return is_float(to) || (is_integer(target_->type) && size_of(to) >= size_of(target_->type));
    };
    return without_conversions(expr, is_harmless)->op != Op::convert;
  }

  [[nodiscard]] bool is_boolean() const {
    const ir::Type* type = target_->op == Op::read ? target_->variable()->type : target_->access().type;
    return type != nullptr && type->kind == ir::TypeKind::boolean;
  }

  /// `x op y`, `y op x` and longer chains of one operator.
  [[nodiscard]] MaybeUpdate chain(const Expr& value) const {
    Expr node = unconverted(value);
    // A test for zero keeps the truth of a `_Bool`.
    if (node->op == Op::not_equal && node->operands[0]->op == Op::bit_or && is_boolean())
      node = node->operands[0];
    const MaybeOp op = operator_of(*node);
    if (!op) return std::nullopt;
    const bool compares_reals = node->op == Op::math;
    const auto is_kept = [&](const Expr& expr) {
      return compares_reals ? keeps_order(expr) : keeps_value(expr);
    };
    const bool keeps_result = is_float(target_->type) ? keeps_value(value) : is_kept(value);
    // A partial minimum begins with the greatest integer, which a real of that size rounds out of range.
    const bool may_overflow = op == ReductionOp::minimum && compares_reals && is_integer(target_->type) &&
                              size_of(node->type) <= size_of(target_->type);
    for (std::size_t side = 0; side < (node->op == Op::subtract ? 1 : 2); ++side) {
      const Expr& own = node->operands[side];
      const Expr& other = node->operands[1 - side];
      const bool is_exact = keeps_result && !has_target(other) && !may_overflow;
      if (is_target(own))
        return Update{*op, unconverted(own).get(), node.get(), other, false, is_exact && is_kept(own)};
      if (MaybeUpdate inner = chain(own); inner && inner->op == op) {
        inner->operand = nullptr;
        return exact_if(is_exact, inner);
      }
    }
    return std::nullopt;
  }

  /// Where `test` compares the target with `taken`, which replaces it if the test holds, or if it does not.
  [[nodiscard]] MaybeUpdate extremum(const Expr& test, const Expr& taken, bool takes_if_true) const {
    if (test->op != Op::less && test->op != Op::less_equal) return std::nullopt;
    const bool is_less = is_target(test->operands[0]);
    const Expr& own = test->operands[is_less ? 0 : 1];
    if (!is_target(own)) return std::nullopt;
    // As an unsigned number, the least `int` with which a partial maximum begins would be a large one.
    const bool keeps_sign = is_float(own->type) || is_signed(own->type) || !is_signed(target_->type);
    return Update{is_less == takes_if_true ? ReductionOp::maximum : ReductionOp::minimum,
                  unconverted(own).get(),
                  test.get(),
                  taken,
                  true,
                  keeps_sign && keeps_value(own) && !has_target(taken) &&
                      ir::same(unrounded(test->operands[is_less ? 1 : 0]), unrounded(taken))};
  }

  [[nodiscard]] MaybeUpdate choice(const Expr& value) const {
    const Expr node = unconverted(value);
    const Expr& test = node->operands[0];
    for (const std::size_t side : {2U, 1U}) {
      const Expr& kept = node->operands[side];
      if (!is_target(kept)) continue;
      return exact_if(keeps_value(value) && keeps_value(kept),
                      extremum(test, node->operands[3 - side], side == 2));
    }
    return exact_if(keeps_value(value), logical(node));
  }

  /// `a && b` is `a ? b : 0`, and `a || b` is `a ? 1 : b`.
  [[nodiscard]] MaybeUpdate logical(const Expr& choice) const {
    const bool is_all = ir::constant_of(choice->operands[2]) == 0;
    if (!is_all && ir::constant_of(choice->operands[1]) != 1) return std::nullopt;
    const std::array<Expr, 2> sides{choice->operands[0], choice->operands[is_all ? 1 : 2]};
    for (std::size_t side = 0; side < sides.size(); ++side) {
      const Expr& test = sides[side];
      const Expr& other = sides[1 - side];
      if (test->op != Op::not_equal || ir::constant_of(test->operands[1]) != 0 ||
          !is_target(test->operands[0]))
        continue;
      const bool gives_truth = ir::truth(sides[1]) == sides[1];
      return Update{is_all ? ReductionOp::all : ReductionOp::any,
                    unconverted(test->operands[0]).get(),
                    test.get(),
                    other,
                    true,
                    gives_truth && keeps_value(test->operands[0]) && !has_target(other)};
    }
    return std::nullopt;
  }

  Expr target_;
};

const ir::Assign* assignment_to(const Variable* variable, const Stmt& stmt) {
  const auto* assign = stmt.as<ir::Assign>();
  return assign != nullptr && assign->variable == variable ? assign : nullptr;
}

/// Of an assignment to the variable, or of an `if` that tests the variable and holds only that.
MaybeUpdate exact_update(Variable* variable, const Stmt& stmt) {
  const auto* branch = stmt.as<ir::If>();
  const bool is_guard = branch != nullptr && branch->then.size() == 1 && branch->otherwise.empty() &&
                        mentions(branch->condition, variable);
  const ir::Assign* assign = assignment_to(variable, is_guard ? branch->then[0] : stmt);
  if (assign == nullptr) return std::nullopt;
  MaybeUpdate update = find_update(ir::read(variable), assign->value, is_guard ? branch->condition : nullptr);
  return update && update->is_exact ? update : std::nullopt;
}

class Accumulation {
 public:
  Accumulation(Variable* variable, const Block& whole) : variable_(variable), whole_(whole) {}

  MaybeOp find() {
    block(whole_);
    return is_possible_ ? op_ : std::nullopt;
  }

 private:
  void note(ReductionOp op) {
    is_possible_ = is_possible_ && (!op_ || op_ == op);
    op_ = op;
  }

  bool is_read_once(const Variable* temporary) {
    if (!reads_) reads_.emplace(whole_);
    return reads_->of(temporary) == 1;
  }

  void block(const Block& code) {
    for (std::size_t k = 0; k < code.size(); ++k) {
      // An inlined call leaves its result in a temporary first. So does `y = s += x`, but that uses it again.
      const auto* first = code[k].as<ir::Assign>();
      const auto* next = k + 1 < code.size() ? assignment_to(variable_, code[k + 1]) : nullptr;
      if (first && next && first->variable->name.empty() && mentions(first->value, variable_) &&
          is_read_of(next->value, first->variable) && is_read_once(first->variable)) {
        statement({ir::Assign{next->variable, first->value}, code[k++].where});
      } else {
        statement(code[k]);
      }
    }
  }

  void statement(const Stmt& stmt) {
    if (const MaybeUpdate update = exact_update(variable_, stmt)) return note(update->op);
    if (const Schedule* schedule = schedule_of(stmt)) {
      for (const ir::Reduction& reduction : schedule->directive.reductions) {
        if (reduction.section.variable == variable_) return note(reduction.op);
      }
    }
    is_possible_ = is_possible_ && assignment_to(variable_, stmt) == nullptr;
    ir::for_each_operand(
        stmt, [&](const Expr& expr) { is_possible_ = is_possible_ && !mentions(expr, variable_); });
    ir::for_each_block(stmt, [&](const Block& inner) { block(inner); });
  }

  Variable* variable_;
  const Block& whole_;
  std::optional<Reads> reads_;
  MaybeOp op_;
  bool is_possible_ = true;
};

}  // namespace

MaybeUpdate find_update(const Expr& target, const Expr& value, const Expr& guard) {
  return UpdateMatcher(target).find(value, guard);
}

MaybeOp accumulation(Variable* variable, const Block& code) { return Accumulation(variable, code).find(); }

void straighten_extremes(Variable* variable, Block& code) {
  if (!is_float(variable->scalar)) return;
  for (Stmt& stmt : code) {
    const MaybeUpdate update = exact_update(variable, stmt);
    if (!update || !is_extreme(update->op) || !update->operand) {
      ir::for_each_block(stmt, [&](Block& inner) { straighten_extremes(variable, inner); });
      continue;
    }
    // Rounding keeps order, so it may come before the comparison as well as after it.
    const Expr operand = ir::convert(variable->scalar, update->operand);
    stmt.node =
        ir::Assign{variable, update->op == ReductionOp::maximum ? maximum(ir::read(variable), operand)
                                                                : minimum(ir::read(variable), operand)};
  }
}

std::string_view spelling(ReductionOp op) {
  constexpr std::array<std::string_view, 9> spellings{"+", "*", "max", "min", "&", "|", "^", "&&", "||"};
  return spellings.at(static_cast<std::size_t>(op));
}

}  // namespace accsh::plan
