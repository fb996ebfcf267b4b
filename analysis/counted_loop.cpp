#include "analysis/counted_loop.hpp"

#include <fmt/core.h>

#include "analysis/affine.hpp"

namespace accsh::analysis {
namespace {

/// Looks through conversions between integer types that lose no bit of `type`.
Expr in_width(Expr expr, Scalar type) {
  while (expr->op == Op::convert && is_integer(expr->type) && size_of(expr->type) >= size_of(type) &&
         is_integer(expr->operands[0]->type)) {
    expr = expr->operands[0];
  }
  return expr;
}

/// A step as a signed i64: adding the unsigned -1 steps down.
Expr signed_step(const Expr& amount, Scalar index) {
  return wide(size_of(index) == 4 ? ir::convert(Scalar::i32, amount) : amount);
}

/// What `assign` adds to its variable; null if it does something else.
Expr step_of(const ir::Assign& assign) {
  const Variable* index = assign.variable;
  const Expr value = in_width(assign.value, index->scalar);
  const auto is_index = [&](std::size_t operand) {
    return is_read_of(in_width(value->operands[operand], index->scalar), index);
  };
  if (value->op == Op::offset && is_index(0)) return value->operands[1];
  if (!is_integer(value->type)) return nullptr;
  if (value->op == Op::add && is_index(0)) return signed_step(value->operands[1], index->scalar);
  if (value->op == Op::add && is_index(1)) return signed_step(value->operands[0], index->scalar);
  if (value->op == Op::subtract && is_index(0))
    return ir::negate(signed_step(value->operands[1], index->scalar));
  return nullptr;
}

/// Fills in what the loop's condition says; false if it is no comparison of the index with a bound.
bool read_condition(const Expr& condition, CountedLoop& form) {
  if (condition->op != Op::less && condition->op != Op::less_equal && condition->op != Op::not_equal)
    return false;
  for (const std::size_t side : {0U, 1U}) {
    if (!is_read_of(in_width(condition->operands[side], form.index->scalar), form.index)) continue;
    form.compared = condition->operands[side];
    form.bound = condition->operands[1 - side];
    form.comparison = condition->op;
    form.is_upward = condition->op == Op::not_equal ? ir::constant_of(form.step) > 0 : side == 0;
    const auto step = ir::constant_of(form.step);
    // What is taken from an `unsigned` may be more than an `int` holds.
    if (!step && !form.is_upward && form.index->scalar == Scalar::u32)
      form.step = ir::negate(wide(ir::convert(Scalar::u32, ir::negate(form.step))));
    return step ? *step != 0 && (*step > 0) == form.is_upward : condition->op != Op::not_equal;
  }
  return false;
}

std::optional<Irregularity> find_jump(const Stmt& stmt, const LabelUses& uses) {
  const Block& body = stmt.as<ir::Loop>()->body;
  std::optional<Irregularity> found;
  for_each_exit(body, [&](const Stmt& exit) {
    if (found || exit.is<ir::Continue>()) return;
    const char* word = exit.is<ir::Break>() ? "break" : exit.is<ir::Return>() ? "return" : "goto";
    found = {exit.where, fmt::format("'{}' leaves it early", word)};
  });
  if (!found && is_entered_by_jump(body, uses)) found = {stmt.where, "a jump enters it"};
  return found;
}

bool is_unsigned(Scalar type) { return is_integer(type) && !is_signed(type); }

Expr with_index(const CountedLoop& form, const Expr& index) {
  return ir::rewrite(form.compared,
                     [&](const Expr& node) { return is_read_of(node, form.index) ? index : nullptr; });
}

/// The steps of `stride` (i64, made positive) that stay below `high`, from `low`.
Expr steps_between(const Expr& low, const Expr& high, const Expr& step, bool is_inclusive) {
  const Scalar stride_type = low->type == Scalar::u64 ? Scalar::u64 : Scalar::i64;
  const Expr stride = wide(maximum(ir::convert(stride_type, step), ir::integer(stride_type, 1)));
  const Expr distance = add(subtract(wide(high), wide(low)), i64(is_inclusive ? 1 : 0));
  if (size_of(low->type) < 8) return maximum(divide(add(distance, subtract(stride, i64(1))), stride), i64(0));

  // The distance between two 64-bit values may need all 64 bits.
  Expr count = distance;
  if (ir::constant_of(stride) != 1) {
    const Expr last = ir::convert(Scalar::u64, subtract(distance, i64(1)));
    count = add(wide(divide(last, ir::convert(Scalar::u64, stride))), i64(1));
  }
  const Expr runs = is_inclusive ? less_equal(low, high) : less(low, high);
  return ir::select(
      runs, wide(minimum(ir::convert(Scalar::u64, count), ir::integer(Scalar::u64, INT64_MAX / 4))), i64(0));
}

/// Whether the loop needs no test that it cannot wrap.
bool is_plainly_counted(const CountedLoop& form, const Expr& step) {
  const Scalar index = form.index->scalar, compared = form.compared->type;
  if (form.is_promised) return true;
  if (size_of(index) < 4 || form.comparison == Op::not_equal) return false;
  if (index == Scalar::ptr || (is_signed(index) && is_signed(compared))) return true;

  // By steps of one the index meets every value, so it passes no bound that it could meet.
  if (ir::constant_of(step) == 1) return is_unsigned(compared) || compared == Scalar::i64;
  return ir::constant_of(step) == -1 && form.comparison == Op::less && is_unsigned(index) &&
         is_unsigned(compared);
}

}  // namespace

std::variant<CountedLoop, Irregularity> recognise(const Stmt& stmt, const LabelUses& uses, bool is_promised,
                                                  const PointsTo* around) {
  const ir::Loop& loop = *stmt.as<ir::Loop>();
  const auto irregular = [&](std::string reason) { return Irregularity{stmt.where, std::move(reason)}; };
  const auto* increment = loop.step.size() == 1 ? loop.step[0].as<ir::Assign>() : nullptr;
  CountedLoop form;
  if (increment != nullptr && loop.tests_first)
    form = {.index = increment->variable, .step = step_of(*increment), .is_promised = is_promised};
  if (!form.step) return irregular("it does not step one integer or pointer by a fixed amount");
  const std::string& name = form.index->name;
  if (!read_condition(loop.condition, form))
    return irregular(
        fmt::format("its condition does not compare '{}' with a bound that it steps toward", name));
  if (auto jump = find_jump(stmt, uses)) return *jump;

  const ModRef body(loop.body, around);
  if (body.assignments(form.index) != 0) return irregular(fmt::format("its body sets '{}'", name));
  const auto is_set = [&](const ir::Node& node) {
    return node.op == Op::read && (node.variable() == form.index || body.assignments(node.variable()) != 0);
  };
  Irregularity may_change = irregular("its bound or its step may change while it runs");
  if (ir::any_node(form.bound, is_set) || ir::any_node(form.step, is_set)) return may_change;
  if (is_promised) return form;

  const auto is_unlikely = [&](const ir::Node& node) { return !body.is_likely_stable(node); };
  if (!loop.test.empty() || !body.is_invariant(form.step) || ir::any_node(form.bound, is_unlikely))
    return may_change;
  form.has_likely_bound = !body.is_invariant(form.bound);
  // The body gets a copy of the index, which any other way to the original would miss.
  if (body.takes_address(form.index) || !body.is_invariant(ir::read(form.index)))
    return irregular(fmt::format("its body may set '{}'", name));
  const ModRef step(loop.step, around);
  const Block test{{ir::If{loop.condition}, stmt.where}};
  if (body.may_read_indirectly(form.index) || step.may_read_indirectly(form.index) ||
      ModRef(test, around).may_read_indirectly(form.index))
    return irregular(fmt::format("it may read '{}' through a pointer or in a function", name));
  return form;
}

Expr goes_on(const CountedLoop& form, const Expr& index, const Expr& bound) {
  const Expr own = with_index(form, index);
  return form.is_upward ? ir::binary(form.comparison, own, bound) : ir::binary(form.comparison, bound, own);
}

Expr index_after(const LoopStart& start, const Expr& trips) {
  const Scalar type = start.first->type;
  if (type == Scalar::ptr) return ir::offset(start.first, multiply(trips, start.step));
  // Only the counter is narrowed, which tells the dependence analysis that nothing wraps.
  const auto promoted = [&](const Expr& value) {
    return ir::convert(size_of(type) < 4 ? Scalar::i32 : type, value);
  };
  return ir::convert(type, add(promoted(start.first), multiply(promoted(trips), promoted(start.step))));
}

Expr trip_count(const CountedLoop& form, const LoopStart& start) {
  const Expr first = with_index(form, start.first);
  const bool is_inclusive = form.comparison == Op::less_equal;
  const Expr& low = form.is_upward ? first : start.bound;
  const Expr& high = form.is_upward ? start.bound : first;
  // An unsigned index may wrap on its way to a bound that it must equal, as in `i != (size_t)-1; i--`.
  if (form.comparison == Op::not_equal && is_unsigned(first->type))
    return steps_between(ir::integer(first->type, 0), subtract(high, low), magnitude(start.step), false);
  Expr forward = steps_between(low, high, form.is_upward ? start.step : ir::negate(start.step), is_inclusive);
  if (!form.is_promised || !form.is_upward || ir::constant_of(start.step) ||
      !(is_unsigned(first->type) || is_unsigned(form.index->scalar)))
    return forward;

  // Where `i < n` compares without sign, a negative step ends the loop too: when the index wraps below zero.
  const Expr to_zero = steps_between(ir::integer(Scalar::u64, 0), ir::convert(Scalar::u64, first),
                                     ir::negate(start.step), true);
  return ir::select(both(less(start.step, i64(0)), goes_on(form, start.first, start.bound)), to_zero,
                    forward);
}

Expr cannot_wrap(const CountedLoop& form, const LoopStart& start) {
  if (is_plainly_counted(form, start.step)) return i32(1);
  // Then the values from the first to the one that ends the loop are all in range, as they are and as
  // compared.
  constexpr std::int64_t largest = std::int64_t{1} << 61;
  const Scalar index = form.index->scalar;
  const bool is_narrow = size_of(index) < 8;
  std::int64_t least = is_narrow ? least_value(index) : -largest;
  std::int64_t most = is_narrow ? least + count_of_values(index) - 1 : largest;
  for (Expr value = form.compared; true; value = Expr(value->operands[0])) {
    if (is_unsigned(value->type)) least = std::max<std::int64_t>(least, 0);
    if (size_of(value->type) < 8)
      most = std::min(most, least_value(value->type) + count_of_values(value->type) - 1);
    if (value->op != Op::convert) break;
  }
  const auto within = [](const Expr& value, std::int64_t low, std::int64_t high) {
    return both(less_equal(i64(low), value), less_equal(value, i64(high)));
  };
  const Expr first = wide(start.first), bound = wide(start.bound);
  const Expr last = add(first, multiply(trip_count(form, start), start.step));
  Expr holds = form.is_upward ? within(start.step, 1, largest) : within(start.step, -largest, -1);
  holds = both(holds, within(bound, is_unsigned(start.bound->type) ? 0 : -largest, largest));
  holds = both(holds, both(within(first, least, most), within(last, least, most)));
  if (form.comparison == Op::not_equal) holds = both(holds, equal(last, bound));
  return either(ir::logical_not(goes_on(form, start.first, start.bound)), holds);
}

}  // namespace accsh::analysis
