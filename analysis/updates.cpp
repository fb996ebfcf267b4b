#include "analysis/updates.hpp"

#include <algorithm>
#include <array>

namespace accsh::analysis {
namespace {

using ir::ReductionOp;
using FromNan = ir::Reduction::FromNan;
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

/// Whether converting any value of one integer type to the other keeps it.
bool fits(Scalar from, Scalar to) {
  return from == to || (size_of(from) < size_of(to) && (is_signed(to) || !is_signed(from)));
}

/// Whether a maximum or minimum could take a value of which an integer variable keeps only the low bits.
bool may_be_cut(const Expr& taken, Scalar variable) {
  Expr value = taken;
  if (value->type == variable && value->op == Op::convert) value = Expr(value->operands[0]);
  value = without_conversions(
      value, [](Scalar to, Scalar from) { return is_integer(to) && is_integer(from) && fits(from, to); });
  if (!is_integer(variable) || !is_integer(value->type)) return false;
  const auto constant = ir::constant_of(value);
  return constant ? wrap(variable, static_cast<std::uint64_t>(*constant)) != *constant
                  : !fits(value->type, variable);
}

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
      if (node.builtin()->operation == Op::maximum) return ReductionOp::maximum;
      return node.builtin()->operation == Op::minimum ? MaybeOp(ReductionOp::minimum) : std::nullopt;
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
    const Expr& rival = test->operands[is_less ? 1 : 0];
    return Update{.op = is_less == takes_if_true ? ReductionOp::maximum : ReductionOp::minimum,
                  .read = unconverted(own).get(),
                  .step = test.get(),
                  .operand = taken,
                  .is_conditional = true,
                  .is_exact = keeps_sign && keeps_value(own) && !has_target(taken) &&
                              !may_be_cut(rival, target_->type) &&
                              ir::same(unrounded(rival), unrounded(taken)),
                  .takes_nan = !takes_if_true && is_float(own->type)};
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
                    gives_truth && keeps_value(test->operands[0]) && !has_target(other),
                    false,
                    side == 0};
    }
    return std::nullopt;
  }

  Expr target_;
};

const ir::Assign* assignment_to(const Variable* variable, const Stmt& stmt) {
  const auto* assign = stmt.as<ir::Assign>();
  return assign != nullptr && assign->variable == variable ? assign : nullptr;
}

class AccumulationSearch {
 public:
  AccumulationSearch(Variable* variable, const Block& whole) : variable_(variable), whole_(whole) {}

  std::optional<Accumulation> find() {
    block(whole_);
    return is_possible_ ? found_ : std::nullopt;
  }

 private:
  void note(const Accumulation& one) {
    if (!found_) found_ = one;
    is_possible_ = is_possible_ && found_->op == one.op;
    if (found_->from_nan == FromNan::unspecified) found_->from_nan = one.from_nan;
    found_->depends_on_nan |=
        one.depends_on_nan || (one.from_nan != FromNan::unspecified && one.from_nan != found_->from_nan);
  }

  void note(const Update& update) {
    const bool is_extreme = update.op == ReductionOp::maximum || update.op == ReductionOp::minimum;
    const FromNan from_nan = update.is_conditional && !update.takes_nan ? FromNan::stays : FromNan::yields;
    note(Accumulation{update.op, is_extreme && is_float(variable_->scalar) ? from_nan : FromNan::unspecified,
                      update.takes_nan});
    if (update.skips_operand && can_fault(update.operand)) found_->skipped.push_back(update.operand);
    const Scalar real = update.step->op == Op::math ? update.step->type : Scalar::none;
    const Scalar own = variable_->scalar;
    if (real != Scalar::none && real != own && size_of(real) <= size_of(own)) found_->rounded_to = real;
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
    if (const MaybeUpdate update = exact_update(variable_, stmt)) return note(*update);
    if (const auto* loop = stmt.as<ir::For>(); loop != nullptr && loop->schedule) {
      for (const ir::Reduction& reduction : loop->schedule->directive.reductions) {
        if (reduction.section.variable == variable_)
          return note(Accumulation{reduction.op, reduction.from_nan});
      }
    }
    ir::for_each_target(stmt,
                        [&](const Variable* target) { is_possible_ = is_possible_ && target != variable_; });
    ir::for_each_operand(
        stmt, [&](const Expr& expr) { is_possible_ = is_possible_ && !mentions(expr, variable_); });
    ir::for_each_block(stmt, [&](const Block& inner) { block(inner); });
  }

  Variable* variable_;
  const Block& whole_;
  std::optional<ReadCounts> reads_;
  std::optional<Accumulation> found_;
  bool is_possible_ = true;
};

}  // namespace

MaybeUpdate find_update(const Expr& target, const Expr& value, const Expr& guard) {
  return UpdateMatcher(target).find(value, guard);
}

MaybeUpdate exact_update(Variable* variable, const Stmt& stmt) {
  const auto* branch = stmt.as<ir::If>();
  const bool is_guard = branch != nullptr && branch->then.size() == 1 && branch->otherwise.empty() &&
                        mentions(branch->condition, variable);
  const ir::Assign* assign = assignment_to(variable, is_guard ? branch->then[0] : stmt);
  if (assign == nullptr) return std::nullopt;
  MaybeUpdate update = find_update(ir::read(variable), assign->value, is_guard ? branch->condition : nullptr);
  return update && update->is_exact ? update : std::nullopt;
}

std::optional<Accumulation> accumulation(Variable* variable, const Block& code) {
  if (variable->scalar == Scalar::ptr) return std::nullopt;
  return AccumulationSearch(variable, code).find();
}

}  // namespace accsh::analysis
