#include "analysis/subscripts.hpp"

#include <algorithm>

namespace accsh::analysis {
namespace {

/// Whether the two move together in the first `count` loops.
bool move_together(const Subscript& a, const Subscript& b, std::size_t count) {
  const auto first = a.form->strides.begin();
  return std::equal(first, first + static_cast<std::ptrdiff_t>(count), b.form->strides.begin());
}

bool is_narrowed_counter(const Expr& value, const std::vector<NestLevel>& levels) {
  return value->op == Op::convert && value->operands[0]->op == Op::read &&
         std::ranges::count(levels, value->operands[0]->variable(), &NestLevel::counter) != 0;
}

/// Whether a value could wrap in a valid program. The arithmetic of `int` cannot, nor can a loop's index.
bool may_wrap(const Expr& value, const std::vector<NestLevel>& levels) {
  if (is_narrowed_counter(value, levels) || value->operands.empty() || value->op == Op::load) return false;
  if (value->type != Scalar::i32) return true;
  if (value->op == Op::convert)
    return is_integer(value->operands[0]->type) && size_of(value->operands[0]->type) >= 4;
  const bool is_taken_apart =
      (value->op >= Op::negate && value->op <= Op::multiply) || value->op == Op::shift_left;
  return is_taken_apart &&
         std::ranges::any_of(value->operands, [&](const Expr& each) { return may_wrap(each, levels); });
}

}  // namespace

Subscript SubscriptTests::subscript_for(const Address& address, const NestAccess& access,
                                        std::int64_t size) const {
  Subscript subscript{size != 0 ? nest_.affine(address.offset, access.levels) : std::nullopt, &access.levels,
                      size};
  for (const Widening& widening : address.widenings) {
    if (subscript.form && may_wrap(widening.narrow, access.levels))
      subscript.is_exact = both(subscript.is_exact, cannot_wrap(widening, access));
  }
  if (ir::constant_of(subscript.is_exact) == 0) subscript.form.reset();
  if (!subscript.form && has_own_element(address, access, size))
    subscript.own_element = address.offset.expr();
  return subscript;
}

bool SubscriptTests::has_own_element(const Address& address, const NestAccess& access,
                                     std::int64_t size) const {
  if (size == 0 || access.levels.size() != depth_ + 1 || nest_.has_unknowns(address.offset.expr()) ||
      !address.base || !nest_.is_invariant(address.base))
    return false;
  const Variable* counter = access.levels.back().counter;
  const auto stride = address.offset.coefficient(counter).as_constant();
  // An index of 32 bits that goes up or down by one may wrap, but takes no value twice.
  int indices = 0;
  for (const Widening& widening : address.widenings) {
    if (!mentions(widening.narrow, counter)) continue;
    const auto step = widening.value.coefficient(counter).as_constant();
    indices += (step == 1 || step == -1) && size_of(widening.narrow->type) == 4 ? 1 : 2;
  }
  return stride && (*stride == size || *stride == -size) && indices <= 1 &&
         !mentions(address.offset.without(counter).expr(), counter);
}

Expr SubscriptTests::cannot_wrap(const Widening& widening, const NestAccess& access) const {
  const auto form = nest_.affine(widening.value, access.levels);
  const auto values = form ? interval(*form, access.levels, 0, 0) : std::nullopt;
  if (!values) return i32(0);
  // As in `if (i > 0) a[i - 1]`. Unguarded, that would be one of the last of 2^32 elements, which are kept
  // clear.
  const Scalar type = widening.narrow->type;
  const std::int64_t least = least_value(type) - (access.is_conditional && type == Scalar::u32 ? 1 << 24 : 0);
  return both(less_equal(i64(least), values->low), less(values->high, i64(least + count_of_values(type))));
}

/// An invariant that a count never exceeds; null if none is known.
Expr SubscriptTests::upper_bound(const Expr& count, const std::vector<NestLevel>& outer) const {
  if (nest_.is_invariant(count)) return count;
  const auto bound_of = [&](std::size_t operand) {
    return upper_bound(wide(count->operands[operand]), outer);
  };
  if (count->op == Op::maximum || count->op == Op::select) {
    const Expr a = bound_of(count->operands.size() - 2);
    const Expr b = bound_of(count->operands.size() - 1);
    return a && b ? maximum(a, b) : nullptr;
  }
  if (count->op == Op::convert && count->operands[0]->op == Op::minimum)
    return upper_bound(wide(count->operands[0]->operands[0]), outer);
  if (count->op == Op::divide && ir::constant_of(count->operands[1]) > 0) {
    const Expr dividend = bound_of(0);
    return dividend ? divide(dividend, count->operands[1]) : nullptr;
  }
  const NestAccess place{.levels = outer};
  Address linear;
  linear.offset = polynomial_of(count, linear.widenings);
  const Subscript values = subscript_for(linear, place, 1);
  const auto range = values.form ? interval(*values.form, outer, 0, 0) : std::nullopt;
  return range ? ir::select(values.is_exact, range->high, i64(std::int64_t{1} << 32)) : nullptr;
}

/// The greatest value that the counter of a level may take; null if that is not known.
Expr SubscriptTests::last_count(const std::vector<NestLevel>& levels, std::size_t level) const {
  if (const auto known = last_counts_.find(levels[level].loop); known != last_counts_.end())
    return known->second;
  const Expr count =
      upper_bound(levels[level].count, {levels.begin(), levels.begin() + static_cast<std::ptrdiff_t>(level)});
  return last_counts_[levels[level].loop] = count ? maximum(subtract(count, i64(1)), i64(0)) : nullptr;
}

/// The values of `form` as the counters from `first` inward run, with `size` added to the greatest.
std::optional<Interval> SubscriptTests::interval(const Affine& form, const std::vector<NestLevel>& levels,
                                                 std::size_t first, std::int64_t size) const {
  std::vector<Progression> terms;
  for (std::size_t level = first; level < levels.size(); ++level) {
    if (form.strides[level].is_zero()) continue;
    terms.push_back({form.strides[level].expr(), last_count(levels, level)});
    if (!terms.back().last) return std::nullopt;
  }
  return interval_of({form.start.expr(), (form.start + Polynomial(size)).expr()}, terms);
}

/// The bytes that a subscript reaches from level `first` inward, counted from `origin`.
std::optional<Interval> SubscriptTests::reach(const Subscript& subscript, std::size_t first,
                                              const Polynomial& origin) const {
  if (!subscript.form) return std::nullopt;
  return interval({subscript.form->start - origin, subscript.form->strides}, *subscript.levels, first,
                  subscript.size);
}

Expr SubscriptTests::never_meet(const Subscript& a, const Subscript& b) const {
  if (!a.form || !b.form) return i32(0);
  const std::size_t first = move_together(a, b, depth_) ? depth_ : 0;
  const auto x = reach(a, first, a.form->start);
  const auto y = reach(b, first, a.form->start);
  if (!x || !y) return i32(0);
  return both(both(a.is_exact, b.is_exact), either(less_equal(x->high, y->low), less_equal(y->high, x->low)));
}

/// One iteration's bytes lie within one stride.
Expr SubscriptTests::fit_in_stride(const Subscript& a, const Subscript& b) const {
  const auto x = reach(a, depth_ + 1, a.form->start);
  const auto y = reach(b, depth_ + 1, a.form->start);
  if (!x || !y) return i32(0);
  return less_equal(subtract(maximum(x->high, y->high), minimum(x->low, y->low)),
                    magnitude(a.form->strides[depth_].expr()));
}

/// As digits of a number do, the counters tell the bytes apart: each stride from the loop's own upward
/// exceeds all that the smaller ones span. This covers a loop over columns around one over rows.
Expr SubscriptTests::delinearize(const Subscript& a, const Subscript& b) const {
  struct Digit {
    Expr stride, span;
  };
  std::vector<Digit> digits;  // The loop's own first.
  Polynomial gap = b.form->start - a.form->start;
  for (std::size_t level = depth_; level < std::max(a.form->strides.size(), b.form->strides.size());
       ++level) {
    const auto stride_in = [level](const Subscript& s) {
      return level < s.form->strides.size() ? s.form->strides[level] : Polynomial();
    };
    if (stride_in(a) != stride_in(b)) return i32(0);
    if (stride_in(a).is_zero()) continue;
    const Expr x = last_count(*a.levels, level);
    const Expr y = last_count(*b.levels, level);
    if (!x || !y) return i32(0);
    // A gap of whole strides of an inner loop only lengthens that loop.
    const std::int64_t shift = level == depth_ ? 0 : gap.ratio_to(stride_in(a)).value_or(0);
    if (shift != 0) gap = Polynomial();
    const Expr stride = magnitude(stride_in(a).expr());
    digits.push_back(
        {stride, multiply(stride, add(ir::same(x, y) ? x : maximum(x, y), i64(std::abs(shift))))});
  }
  if (digits.size() < 2) return i32(0);

  Expr holds = i32(1);
  for (const Digit& digit : digits) {
    Expr below = add(i64(std::max(a.size, b.size)), magnitude(gap.expr()));
    for (const Digit& other : digits) {
      if (&other != &digit)
        below = add(below, ir::select(less_equal(other.stride, digit.stride), other.span, i64(0)));
    }
    holds = both(holds, either(less(digit.stride, digits[0].stride), less_equal(below, digit.stride)));
  }
  return holds;
}

Expr SubscriptTests::separate(const Subscript& a, const Subscript& b) const {
  if (a.own_element && ir::same(a.own_element, b.own_element) && a.size == b.size) return i32(1);
  if (!a.form || !b.form) return i32(0);
  if (!move_together(a, b, depth_ + 1)) return never_meet(a, b);
  const bool has_gap = a.form->start != b.form->start;
  if (a.form->strides[depth_].is_zero()) return has_gap ? never_meet(a, b) : i32(0);
  if (distance(a, b)) return i32(0);
  Expr holds = fit_in_stride(a, b);
  if (ir::constant_of(holds) != 1)
    holds = either(either(holds, delinearize(a, b)), has_gap ? never_meet(a, b) : i32(0));
  return both(ir::same(a.is_exact, b.is_exact) ? a.is_exact : both(a.is_exact, b.is_exact), holds);
}

std::optional<std::int64_t> SubscriptTests::distance(const Subscript& a, const Subscript& b) const {
  if (!a.form || !b.form || a.form->strides != b.form->strides || a.form->strides[depth_].is_zero())
    return std::nullopt;
  const auto iterations = (a.form->start - b.form->start).ratio_to(a.form->strides[depth_]);
  return iterations == 0 ? std::nullopt : iterations;
}

}  // namespace accsh::analysis
