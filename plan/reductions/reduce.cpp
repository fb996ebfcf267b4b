#include "plan/reductions/reduce.hpp"

#include <algorithm>
#include <limits>

#include "plan/normalize/privatize.hpp"

namespace accsh::plan {
namespace {

using ir::ReductionOp;

void collect_numbers(const ir::Type& type, std::uint64_t offset, const Site& site,
                     std::vector<Reduced::Number>& numbers) {
  if (type.kind == ir::TypeKind::array) {
    for (std::uint64_t k = 0; k < type.count.value_or(0); ++k) {
      collect_numbers(*type.element, offset + k * ir::size_of(*type.element).value_or(0), site, numbers);
    }
    return;
  }
  if (type.kind == ir::TypeKind::record && !type.record->is_union &&
      std::ranges::none_of(type.record->members,
                           [](const ir::Member& member) { return member.bit_width.has_value(); })) {
    for (const ir::Member& member : type.record->members)
      collect_numbers(*member.type, offset + member.offset, site, numbers);
    return;
  }
  if (type.scalar == Scalar::none || type.scalar == Scalar::ptr) {
    throw Fault(Kind::unsupported, site.where,
                "'{}' cannot be reduced: it holds a pointer, a union or a bit-field", site.name);
  }
  numbers.push_back({offset, type.scalar, type.kind == ir::TypeKind::boolean});
}

Expr extreme(Scalar type, bool is_greatest) {
  if (is_float(type))
    return ir::floating(type, (is_greatest ? 1 : -1) * std::numeric_limits<long double>::infinity());
  if (!is_signed(type)) return ir::integer(type, is_greatest ? -1 : 0);
  const std::uint64_t sign_bit = std::uint64_t{1} << (8 * size_of(type) - 1);
  return ir::integer(type, static_cast<std::int64_t>(is_greatest ? sign_bit - 1 : sign_bit));
}

Op operator_for(ReductionOp op) {
  switch (op) {
    case ReductionOp::add: return Op::add;
    case ReductionOp::multiply: return Op::multiply;
    case ReductionOp::maximum: return Op::maximum;
    case ReductionOp::minimum: return Op::minimum;
    case ReductionOp::bit_xor: return Op::bit_xor;
    case ReductionOp::bit_and:
    case ReductionOp::all: return Op::bit_and;
    default: return Op::bit_or;
  }
}

}  // namespace

Reduced reduced_for(const ir::Reduction& reduction, ir::Arena& arena) {
  const ir::Section& section = reduction.section;
  Reduced what{
      .op = reduction.op, .from_nan = reduction.from_nan, .count = i64(1), .site = arena.add(section.site)};
  if (section.element != nullptr) {
    collect_numbers(*section.element, 0, section.site, what.numbers);
    what.stride = std::max<std::uint64_t>(ir::size_of(*section.element).value_or(1), 1);
  } else {
    what.numbers = {{0, section.variable->scalar}};
    what.stride = size_of(section.variable->scalar);
  }
  if (is_plain_scalar(section)) return what;
  what.count =
      divide(is_table_of_rows(section) ? rows_of(section).size : extent_of(section).size, bytes(what.stride));
  return what;
}

Expr identity(ReductionOp op, const Reduced::Number& number) {
  switch (op) {
    case ReductionOp::multiply:
    case ReductionOp::all: return ir::number(number.type, 1);
    case ReductionOp::maximum: return extreme(number.type, false);
    case ReductionOp::minimum:
      return number.is_boolean ? ir::number(number.type, 1) : extreme(number.type, true);
    case ReductionOp::bit_and: return ir::number(number.type, number.is_boolean ? 1 : -1);
    default: return ir::number(number.type, 0);
  }
}

Expr combined(ReductionOp op, const Reduced::Number& number, const Expr& a, const Expr& b) {
  const bool is_logical = op == ReductionOp::all || op == ReductionOp::any;
  const auto promoted = [&](const Expr& value) {
    if (is_logical) return ir::truth(value);
    return size_of(number.type) < 4 ? ir::convert(Scalar::i32, value) : value;
  };
  const Expr result = ir::binary(operator_for(op), promoted(a), promoted(b));
  return ir::convert(number.type, number.is_boolean ? ir::truth(result) : result);
}

Expr finished(const Reduced& what, const Reduced::Number& number, const Expr& before, const Expr& total) {
  using FromNan = ir::Reduction::FromNan;
  if (what.from_nan == FromNan::unspecified) return combined(what.op, number, before, total);
  if (what.from_nan == FromNan::yields)
    return ir::select(equal(total, identity(what.op, number)), before,
                      combined(what.op, number, before, total));
  return ir::select(what.op == ReductionOp::maximum ? less(before, total) : less(total, before), total,
                    before);
}

Expr place_in(const Reduced& what, const Expr& target, const Expr& offset) {
  if (what.row_bytes == nullptr) return ir::offset(target, offset);
  const Expr row = divide(offset, ir::read(what.row_bytes));
  const Expr in_row = subtract(offset, multiply(row, ir::read(what.row_bytes)));
  return ir::offset(load_row(target, row, what.site), add(ir::read(what.row_start), in_row));
}

void accumulate(const Reduced& what, const Reduced::Number& number, const Expr& address, const Expr& value,
                Emitter& out) {
  const Expr before = out.keep(ir::load(number.type, address, access_for(what, number)));
  out.emit(ir::Store{address, finished(what, number, before, value), access_for(what, number)});
}

void for_each_number(const Reduced& what, std::shared_ptr<Schedule> schedule, Emitter& out,
                     const std::function<void(Emitter&, const Reduced::Number&, const Expr&)>& body) {
  out.repeat(
      what.count,
      [&](Emitter& inner, const Expr& element) {
        for (const Reduced::Number& number : what.numbers) {
          body(inner, number, add(multiply(element, bytes(what.stride)), bytes(number.offset)));
        }
      },
      std::move(schedule));
}

void emit_fold(const Fold& fold, Emitter& out) {
  if (!fold.levels.worker && !fold.levels.vector) return;
  out.emit(ir::Fold{fold.variable, ir::read(fold.variable), fold.op, fold.number.is_boolean, fold.levels});
}

bool needs_whole_group(const Stmt& stmt) {
  const Schedule* schedule = schedule_of(stmt);
  return fold_of(stmt) || stmt.is<ir::Barrier>() ||
         (schedule != nullptr && (schedule->levels.any() || schedule->is_per_thread));
}

std::optional<Fold> fold_of(const Stmt& stmt) {
  const auto* fold = stmt.as<ir::Fold>();
  if (fold == nullptr) return std::nullopt;
  return Fold{fold->result,
              fold->op,
              {0, fold->value->type, fold->is_boolean},
              {.worker = fold->levels.worker, .vector = fold->levels.vector}};
}

}  // namespace accsh::plan
