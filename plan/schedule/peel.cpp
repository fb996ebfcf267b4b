// Which outcome is the interior's is a guess from the form of a test. A wrong guess leaves the interior
// empty, and so costs only speed: what is assumed is tested at run time, in arithmetic that cannot wrap.
#include "plan/schedule/peel.hpp"

#include <algorithm>
#include <span>

#include "analysis/nest.hpp"
#include "plan/bounds/range_test.hpp"

namespace accsh::plan {
namespace {

/// A limit up to this is taken for the low edge of a range.
constexpr std::int64_t widest_edge = 16;

// With starts, strides and counts within these, no sum comes near an overflow.
constexpr std::int64_t largest_value = std::int64_t{1} << 40;
constexpr std::int64_t largest_peeled_stride = 1024;

/// Each round may make plain what the next one needs, as with an index that is clamped twice.
constexpr int most_rounds = 8;

/// `start + strides[0] * counter 0 + ...` is not negative, whatever the counters of the inner loops are.
struct Assumption {
  Polynomial start;
  std::vector<std::int64_t> strides;
  std::vector<Expr> counts;
};

class Simplifier {
 public:
  Simplifier(ir::For& loop, const Peeling& how, std::vector<Assumption>& assumptions)
      : nest_(loop, Nest::Trust::proofs), how_(how), assumptions_(assumptions) {}

  /// Gives whether anything changed.
  bool run() {
    nest_.for_each_integer([&](const Expr& resolved, const std::vector<NestLevel>&) -> Expr {
      if (resolved->op == Op::less || resolved->op == Op::less_equal) note_limits(*resolved);
      return nullptr;
    });
    bool has_changed = false;
    nest_.for_each_integer([&](const Expr& resolved, const std::vector<NestLevel>& levels) {
      levels_ = levels;
      Expr simpler = simplified(resolved);
      has_changed = has_changed || simpler;
      return simpler;
    });
    return has_changed;
  }

 private:
  /// A number, and what must hold for its polynomial to be exact.
  struct Operand {
    Polynomial value;
    std::vector<Widening> widenings;
  };

  static Operand operand_of(const Expr& integer) {
    Operand operand;
    operand.value = polynomial_of(wide(integer), operand.widenings);
    // Beyond the range of an i64 it would compare otherwise.
    if (integer->type == Scalar::u64) operand.widenings.push_back({operand.value, integer});
    return operand;
  }

  [[nodiscard]] bool is_limit(const Expr& side) const {
    return nest_.is_invariant(side) && how_.is_steady(side);
  }

  void note_limits(const ir::Node& test) {
    for (const Expr& side : test.operands) {
      if (is_integer(side->type) && is_limit(side)) limits_.push_back(operand_of(side).value);
    }
  }

  /// A small constant is the low edge, and so is `halo` where another limit is `n - halo`.
  [[nodiscard]] bool is_low(const Expr& limit) const {
    if (const auto constant = ir::constant_of(limit)) return *constant <= widest_edge;
    if (limit->op != Op::read) return false;
    const Polynomial own = operand_of(limit).value;
    return std::ranges::any_of(
        limits_, [&](const Polynomial& other) { return !mentions((other + own).expr(), limit->variable()); });
  }

  Expr simplified(const Expr& node) {
    if (node->op == Op::constant) return node;
    // Where the index is in range, the modulus is not zero.
    const auto is_plain = [&](const Expr& operand) {
      return nest_.can_be_predicted(operand) && !can_fault(operand);
    };
    if (node->op == Op::remainder)
      return is_plain(node->operands[0]) && nest_.can_be_predicted(node->operands[1]) ? unwrapped(*node)
                                                                                      : nullptr;
    if (!is_plain(node)) return nullptr;
    if (node->op < Op::equal || node->op > Op::less_equal || !is_integer(node->operands[0]->type))
      return nullptr;
    const bool has_limit_last = is_limit(node->operands[1]);
    if (has_limit_last == is_limit(node->operands[0])) return nullptr;
    const Expr& index = node->operands[has_limit_last ? 0 : 1];
    const Expr& limit = node->operands[has_limit_last ? 1 : 0];
    const Operand x = operand_of(index), edge = operand_of(limit);
    if (!moves_with_outer_loops(x.value)) return nullptr;

    // The interior has the index above a low limit, and below any other.
    const bool is_above = is_low(limit);
    const bool is_first_less = has_limit_last != is_above;
    const bool may_equal = node->op == (is_first_less ? Op::less_equal : Op::less);
    const Polynomial margin =
        (is_above ? x.value - edge.value : edge.value - x.value) - Polynomial(may_equal ? 0 : 1);
    if (!assume({margin}, {x, edge})) return nullptr;
    return i32(node->op == Op::not_equal || (node->op != Op::equal && is_first_less) ? 1 : 0);
  }

  /// A periodic index: `(j + 1) % n` is `j + 1`, and `(j + n - 1) % n` is `j - 1`.
  Expr unwrapped(const ir::Node& node) {
    const Expr& modulus = node.operands[1];
    if (!is_limit(modulus) || is_low(modulus)) return nullptr;
    const Operand x = operand_of(node.operands[0]), n = operand_of(modulus);
    const Variable* counter = levels_.front().counter;
    const bool has_period = modulus->op == Op::read ? mentions(x.value.expr(), modulus->variable())
                                                    : modulus->op == Op::constant &&
                                                          x.value.constant_term() > modulus->integer() / 2;
    const Polynomial index = has_period ? x.value - n.value : x.value;
    if (how_.in_any_loop ? !moves_with_outer_loops(index) : index.coefficient(counter).as_constant() != 1)
      return nullptr;
    if (!assume({index, n.value - index - Polynomial(1)}, {x, n})) return nullptr;
    return ir::convert(node.type, index.expr());
  }

  /// Not so for a test of an inner loop's counter alone, such as `dx != 0`, or of a flag.
  [[nodiscard]] bool moves_with_outer_loops(const Polynomial& index) const {
    Polynomial rest = index;
    for (const NestLevel& level : std::span(levels_).subspan(1)) rest = rest.without(level.counter);
    const Expr value = rest.expr();
    return !is_limit(value) && !can_fault(value);
  }

  /// Assumes that none of `margins` is negative and that the operands are exact, or else nothing.
  bool assume(std::vector<Polynomial> margins, const std::vector<Operand>& operands) {
    for (const Operand& operand : operands) {
      for (const auto& [value, narrow] : operand.widenings) {
        const std::int64_t values =
            narrow->type == Scalar::u64 ? largest_value : count_of_values(narrow->type);
        const std::int64_t least = narrow->type == Scalar::u64 ? 0 : least_value(narrow->type);
        margins.push_back(value - Polynomial(least));
        margins.push_back(Polynomial(least + values - 1) - value);
      }
      // Keeps the difference of two operands from wrapping.
      margins.push_back(operand.value + Polynomial(largest_value / 2));
    }
    std::vector<Assumption> made;
    for (const Polynomial& margin : margins) {
      std::optional<Assumption> assumption = assumption_of(margin);
      if (!assumption) return false;
      made.push_back(std::move(*assumption));
    }
    std::ranges::move(made, std::back_inserter(assumptions_));
    return true;
  }

  [[nodiscard]] std::optional<Assumption> assumption_of(const Polynomial& margin) const {
    const std::optional<Affine> form = nest_.affine(margin, levels_);
    if (!form) return std::nullopt;
    Assumption assumption{form->start};
    for (std::size_t d = 0; d < levels_.size(); ++d) {
      const auto stride = form->strides[d].as_constant();
      if (!stride || *stride < -largest_peeled_stride || *stride > largest_peeled_stride) return std::nullopt;
      if (*stride == 0 && d != 0) continue;
      if (!nest_.is_invariant(levels_[d].count)) return std::nullopt;
      assumption.strides.push_back(*stride);
      assumption.counts.push_back(levels_[d].count);
    }
    return assumption;
  }

  Nest nest_;
  const Peeling& how_;
  std::vector<Assumption>& assumptions_;
  std::vector<Polynomial> limits_;
  std::vector<NestLevel> levels_;  ///< Around the expression at hand.
};

/// Whether the interior would take something for invariant that an edge changes.
bool depends_on_edges(const ir::For& interior, const ModRef& whole) {
  const ModRef own(interior);
  bool depends = false;
  ir::walk_nodes(interior.body,
                 [&](const ir::Node& node) { depends |= own.is_stable(node) && !whole.is_stable(node); });
  return depends;
}

/// Narrows the interior to where the assumption holds.
void narrow(const Interior& interior, const Assumption& assumption, Conjunction& sanity, Emitter& out) {
  const auto moderate = [&](const Expr& value) {
    Expr kept = sanity.keep(value);
    sanity.require(both(less(i64(-largest_value), kept), less(kept, i64(largest_value))));
    return kept;
  };
  const Expr start = moderate(assumption.start.expr());
  std::vector<Progression> inner;
  for (std::size_t d = 1; d < assumption.strides.size(); ++d)
    inner.push_back({i64(assumption.strides[d]), subtract(moderate(assumption.counts[d]), i64(1))});
  const Expr least = interval_of({start, start}, inner).low;
  const std::int64_t stride = assumption.strides[0];
  if (stride > 0) {
    const Expr first = divide(subtract(i64(stride - 1), least), i64(stride));
    out.emit(ir::Assign{interior.begin, maximum(ir::read(interior.begin), first)});
    return;
  }
  sanity.require(less_equal(i64(0), least));
  if (stride < 0)
    out.emit(
        ir::Assign{interior.end, minimum(ir::read(interior.end), add(divide(least, i64(-stride)), i64(1)))});
}

}  // namespace

std::optional<Interior> peel_edges(const ir::For& loop, const Peeling& how, Emitter& out) {
  VariableMap names;
  ir::For simple{loop.counter, loop.begin, loop.end, loop.step, clone(loop.body, out.arena(), names)};
  std::vector<Assumption> assumptions;
  const ModRef whole(loop);
  for (int round = 0; round < most_rounds && Simplifier(simple, how, assumptions).run(); ++round) {
    drop_dead_branches(simple.body, out.arena());
    if (depends_on_edges(simple, whole)) return std::nullopt;
  }
  if (assumptions.empty()) return std::nullopt;

  Interior interior{out.variable(i64(0)), out.variable(loop.end), std::move(simple.body)};
  Conjunction sanity(out);
  sanity.require(less(loop.end, i64(largest_value)));
  for (const Assumption& assumption : assumptions) narrow(interior, assumption, sanity, out);
  const Expr begin = ir::read(interior.begin), end = ir::read(interior.end);
  const Expr exists = out.keep(both(sanity.holds(), less(begin, end)));
  out.emit(ir::Assign{interior.begin, ir::select(exists, begin, i64(0))});
  out.emit(ir::Assign{interior.end, ir::select(exists, end, i64(0))});
  return interior;
}

}  // namespace accsh::plan
