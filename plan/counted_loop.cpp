#include "plan/counted_loop.hpp"

#include <fmt/core.h>

#include "plan/effects.hpp"

namespace accsh::plan {
namespace {

/// Looks through conversions between integer types that lose no bit of `type`.
Expr without_conversions(Expr expr, Scalar type) {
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
  const Expr value = without_conversions(assign.value, index->scalar);
  const auto is_index = [&](std::size_t operand) {
    return is_read_of(without_conversions(value->operands[operand], index->scalar), index);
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
    if (!is_read_of(without_conversions(condition->operands[side], form.index->scalar), form.index)) continue;
    form.compared = condition->operands[side];
    form.bound = condition->operands[1 - side];
    form.is_inclusive = condition->op == Op::less_equal;
    form.is_upward = condition->op == Op::not_equal ? ir::constant_of(form.step) > 0 : side == 0;
    const auto step = ir::constant_of(form.step);
    // What is taken from an `unsigned` may be more than an `int` holds.
    if (!step && !form.is_upward && form.index->scalar == Scalar::u32)
      form.step = ir::negate(wide(ir::convert(Scalar::u32, ir::negate(form.step))));
    return step ? *step != 0 && (*step > 0) == form.is_upward : condition->op != Op::not_equal;
  }
  return false;
}

/// Whether the index could pass its bound only by an overflow that C leaves undefined, or not at all.
bool cannot_wrap(const ir::Loop& loop, const CountedLoop& form) {
  if (size_of(form.index->scalar) < 4 || loop.condition->op == Op::not_equal) return false;
  const Scalar compared = form.compared->type;
  return form.is_upward || is_signed(compared) || compared == Scalar::ptr ||
         (!form.is_inclusive && ir::constant_of(form.step) == -1);
}

/// The body gets a copy of the index, which a pointer to the original would miss.
bool may_read_through_pointer(const Block& body, const Variable& index) {
  bool may_read = false;
  ir::walk_nodes(body, [&](const ir::Node& node) {
    may_read |= node.op == Op::load && may_alias(node.type, index.scalar) &&
                (node.operands[0]->op == Op::read || node.operands[0]->op == Op::load);
  });
  return index.is_address_taken && may_read;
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

Expr trip_count(const CountedLoop& form, const Expr& first, const Expr& bound, const Expr& step) {
  const Expr& low = form.is_upward ? first : bound;
  const Expr& high = form.is_upward ? bound : first;
  const Scalar stride_type = first->type == Scalar::u64 ? Scalar::u64 : Scalar::i64;
  const Expr stride = wide(maximum(ir::convert(stride_type, form.is_upward ? step : ir::negate(step)),
                                   ir::integer(stride_type, 1)));
  const Expr distance = add(subtract(wide(high), wide(low)), i64(form.is_inclusive ? 1 : 0));
  if (size_of(first->type) < 8)
    return maximum(divide(add(distance, subtract(stride, i64(1))), stride), i64(0));

  // The distance between two 64-bit values may need all 64 bits.
  Expr count = distance;
  if (ir::constant_of(stride) != 1) {
    const Expr last = ir::convert(Scalar::u64, subtract(distance, i64(1)));
    count = add(wide(divide(last, ir::convert(Scalar::u64, stride))), i64(1));
  }
  const Expr runs = form.is_inclusive ? less_equal(low, high) : less(low, high);
  return ir::select(
      runs, wide(minimum(ir::convert(Scalar::u64, count), ir::integer(Scalar::u64, INT64_MAX / 4))), i64(0));
}

/// Where `i < n` compares without sign, a negative step ends the loop too: when the index wraps below zero.
Expr trips_either_way(const CountedLoop& form, const Expr& first, const Expr& bound, const Expr& step) {
  const Expr upward = trip_count(form, first, bound, step);
  const CountedLoop to_zero{.is_upward = false, .is_inclusive = true};
  const Expr downward =
      trip_count(to_zero, ir::convert(Scalar::u64, first), ir::integer(Scalar::u64, 0), step);
  const Expr runs = form.is_inclusive ? less_equal(first, bound) : less(first, bound);
  return ir::select(both(less(step, i64(0)), runs), downward, upward);
}

/// An unsigned index may wrap on its way to a bound that it must equal, as in `i != (size_t)-1; i--`.
Expr trips_until_equal(const CountedLoop& form, const Expr& first, const Expr& bound, const Expr& step) {
  const Expr distance = form.is_upward ? subtract(bound, first) : subtract(first, bound);
  return trip_count({}, ir::integer(first->type, 0), distance, magnitude(step));
}

Expr advanced(const Expr& first, const Expr& distance) {
  return first->type == Scalar::ptr ? ir::offset(first, distance)
                                    : ir::convert(first->type, add(wide(first), distance));
}

/// Takes from `init` its last statement if that gives the index its first value, and gives that value.
Expr take_first_value(Block& init, Variable* index) {
  const auto* assign = init.empty() ? nullptr : init.back().as<ir::Assign>();
  if (assign == nullptr || assign->variable != index) return ir::read(index);
  Expr first = assign->value;
  init.pop_back();
  return first;
}

}  // namespace

LabelUses count_label_uses(const Block& block) {
  LabelUses uses;
  ir::walk(block, [&](const Stmt& stmt) {
    if (const auto* jump = stmt.as<ir::Goto>()) ++uses[jump->label];
    if (const auto* choice = stmt.as<ir::Switch>()) {
      ++uses[choice->otherwise];
      for (const ir::Switch::Case& each : choice->cases) ++uses[each.label];
    }
  });
  return uses;
}

bool is_entered_by_jump(const Block& part, const LabelUses& uses) {
  LabelUses inside = count_label_uses(part);
  return ir::any_stmt(part, [&](const Stmt& stmt) {
    const auto* label = stmt.as<ir::Label>();
    return label != nullptr && uses.contains(label->number) && uses.at(label->number) > inside[label->number];
  });
}

std::variant<CountedLoop, Irregularity> recognise(const Stmt& stmt, const LabelUses& uses, bool is_promised) {
  const ir::Loop& loop = *stmt.as<ir::Loop>();
  const auto irregular = [&](std::string reason) { return Irregularity{stmt.where, std::move(reason)}; };
  const auto* increment = loop.step.size() == 1 ? loop.step[0].as<ir::Assign>() : nullptr;
  CountedLoop form;
  if (increment != nullptr && loop.tests_first)
    form = {.index = increment->variable, .step = step_of(*increment)};
  if (!form.step) return irregular("it does not step one integer or pointer by a fixed amount");
  const std::string& name = form.index->name;
  if (!read_condition(loop.condition, form)) {
    return irregular(
        fmt::format("its condition does not compare '{}' with a bound that it steps toward", name));
  }
  if (auto jump = find_jump(stmt, uses)) return *jump;

  const Effects effects(loop.body);
  if (effects.assignments(form.index) != 0) return irregular(fmt::format("its body sets '{}'", name));
  const auto is_set = [&](const ir::Node& node) {
    return node.op == Op::read &&
           (node.variable() == form.index || effects.assignments(node.variable()) != 0);
  };
  const auto varies = [&](const Expr& expr) {
    return ir::any_node(expr, is_set) || (!is_promised && !effects.is_invariant(expr));
  };
  if (varies(form.bound) || varies(form.step) || (!is_promised && !loop.test.empty())) {
    return irregular("its bound or its step may change while it runs");
  }
  if (is_promised) return form;
  if (effects.takes_address(form.index) || !effects.is_invariant(ir::read(form.index))) {
    return irregular(fmt::format("its body may set '{}'", name));
  }
  if (may_read_through_pointer(loop.body, *form.index))
    return irregular(fmt::format("its body may read '{}' through a pointer", name));
  if (!cannot_wrap(loop, form)) return irregular(fmt::format("'{}' may wrap around", name));
  return form;
}

void emit_counted(ir::Loop loop, const CountedLoop& form, std::shared_ptr<ir::Schedule> schedule,
                  bool keeps_index, Emitter& out) {
  const Expr initial = take_first_value(loop.init, form.index);
  std::erase_if(loop.init, [&](const Stmt& stmt) {
    const auto* declare = stmt.as<ir::Declare>();
    return declare != nullptr && declare->variable == form.index && !keeps_index &&
           !is_read_of(initial, form.index);
  });
  out.append(std::move(loop.init));
  const Expr first = out.keep(initial);
  out.append(std::move(loop.test));
  const Expr bound = out.keep(form.bound);
  const Expr step = out.keep(form.step);
  const Expr compared = ir::rewrite(
      form.compared, [&](const Expr& node) { return is_read_of(node, form.index) ? first : nullptr; });
  const auto is_unsigned = [](Scalar type) { return is_integer(type) && !is_signed(type); };
  auto* count_trips = trip_count;
  if (loop.condition->op == Op::not_equal && is_unsigned(bound->type)) {
    count_trips = trips_until_equal;
  } else if (form.is_upward && !ir::constant_of(step) &&
             (is_unsigned(bound->type) || is_unsigned(form.index->scalar))) {
    count_trips = trips_either_way;
  }
  const Expr count = out.keep(count_trips(form, compared, bound, step));

  Variable* own = local_like(*form.index, out.arena());
  rename(loop.body, {{form.index, own}});
  out.repeat(
      count,
      [&](Emitter& body, const Expr& counter) {
        body.emit(ir::Declare{own});
        body.emit(ir::Assign{own, advanced(first, multiply(counter, step))});
        body.append(std::move(loop.body));
      },
      std::move(schedule));
  if (keeps_index) out.emit(ir::Assign{form.index, advanced(first, multiply(count, step))});
}

}  // namespace accsh::plan
