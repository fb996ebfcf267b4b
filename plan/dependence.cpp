#include "plan/dependence.hpp"

#include <algorithm>

#include "plan/range_test.hpp"

namespace accsh::plan {
namespace {

/// Stands for "to the end of the allocation" where the bytes that an access reaches are not known.
constexpr std::int64_t far = std::int64_t{1} << 60;

/// The least and the greatest of some values.
struct Range {
  Expr low, high;
};

/// A subscript: which of the loop's iterations, and of those inside it, reach which bytes.
struct Subscript {
  std::optional<Affine> form;
  const NestAccess* access = nullptr;
  std::int64_t size = 0;
};

/// An access as an array and its subscripts. With row pointers, `row` says which pointer is loaded.
struct Reference {
  Expr array;  ///< Null if it is not the same throughout the nest.
  std::optional<Subscript> row;
  Subscript bytes;
  const NestAccess* access = nullptr;

  [[nodiscard]] std::string name() const {
    return access->access.site != nullptr ? access->access.site->name : "memory";
  }
};

class Analysis {
 public:
  Analysis(const Nest& nest, const ir::For& loop) : nest_(nest), loop_(loop), effects_(loop) {}

  Verdict run(const std::vector<NestAccess>& accesses) {
    if (const ir::Call* call = effects_.opaque_call()) {
      return {fmt::format("it calls '{}', which uses memory or has effects", call->site->name)};
    }
    std::vector<Reference> references;
    for (const NestAccess& access : accesses) {
      const auto level = std::ranges::find(access.levels, loop_.counter, &NestLevel::counter);
      if (level == access.levels.end() || is_private(access.address.base)) continue;
      depth_ = static_cast<std::size_t>(level - access.levels.begin());
      references.push_back(reference_for(access));
    }
    for (const Reference& written : references) {
      if (!written.access->is_write) continue;
      for (const Reference& other : references) {
        const bool is_seen = other.access->is_write && &other < &written;
        if (is_seen || (written.access->is_atomic && other.access->is_atomic)) continue;
        if (auto dependence = judge(written, other)) return {std::move(dependence)};
      }
    }
    return {std::nullopt, std::move(test_)};
  }

 private:
  [[nodiscard]] bool is_private(const Expr& base) const {
    if (!names_variable(*base)) return false;
    const auto& reductions = loop_.schedule->directive.reductions;
    const auto reduces = [&](const ir::Reduction& each) { return each.section.variable == base->variable(); };
    return std::ranges::any_of(reductions, reduces) ||
           (base->op == Op::address && effects_.declares(base->variable()));
  }

  [[nodiscard]] Subscript subscript_for(const Address& address, const NestAccess& access,
                                        std::int64_t size) const {
    // An index of 32 bits that wrapped would be out of bounds, but a narrower one wraps in earnest.
    const bool may_wrap =
        std::ranges::any_of(address.widenings, [](const Widening& w) { return size_of(w.type) < 4; });
    return {may_wrap || size == 0 ? std::nullopt : nest_.affine(address.offset, access.levels), &access,
            size};
  }

  [[nodiscard]] Reference reference_for(const NestAccess& access) const {
    const Expr& base = access.address.base;
    Reference reference{.bytes = subscript_for(access.address, access, access.size.value_or(0)),
                        .access = &access};
    if (nest_.is_invariant(base)) {
      reference.array = base;
    } else if (base->op == Op::load) {
      const Address holder = address_of(base->operands[0]);
      const Subscript row = subscript_for(holder, access, 8);
      const auto is_dense = [](const Polynomial& stride) {
        return stride.ratio_to(Polynomial(8)).value_or(2) / 2 == 0;
      };
      if (nest_.is_invariant(holder.base) && row.form && std::ranges::all_of(row.form->strides, is_dense)) {
        reference.array = holder.base;
        reference.row = row;
      }
    }
    return reference;
  }

  /// An invariant that a count never exceeds; null if none is known.
  [[nodiscard]] Expr upper_bound(const Expr& count, const std::vector<NestLevel>& outer) const {
    if (nest_.is_invariant(count)) return count;
    const auto bound_of = [&](std::size_t operand) {
      return upper_bound(wide(count->operands[operand]), outer);
    };
    if (count->op == Op::maximum || count->op == Op::select) {
      const Expr a = bound_of(count->operands.size() - 2);
      const Expr b = bound_of(count->operands.size() - 1);
      return a && b ? maximum(a, b) : nullptr;
    }
    if (count->op == Op::convert && count->operands[0]->op == Op::minimum) {
      return upper_bound(wide(count->operands[0]->operands[0]), outer);
    }
    if (count->op == Op::divide && ir::constant_of(count->operands[1]) > 0) {
      const Expr dividend = bound_of(0);
      return dividend ? divide(dividend, count->operands[1]) : nullptr;
    }
    std::vector<Widening> widenings;
    const auto form = nest_.affine(polynomial_of(count, widenings), outer);
    const auto range = form ? range_of(*form, outer, 0, 0) : std::nullopt;
    return range ? range->high : nullptr;
  }

  /// The most steps that the counter of `levels[d]` takes.
  [[nodiscard]] Expr steps(const std::vector<NestLevel>& levels, std::size_t d) const {
    const Expr count =
        upper_bound(levels[d].count, {levels.begin(), levels.begin() + static_cast<std::ptrdiff_t>(d)});
    return count ? maximum(subtract(count, i64(1)), i64(0)) : nullptr;
  }

  /// The values of `form` as the counters from `first` inward run, with `size` added to the greatest.
  [[nodiscard]] std::optional<Range> range_of(const Affine& form, const std::vector<NestLevel>& levels,
                                              std::size_t first, std::int64_t size) const {
    Range range{form.start.expr(), (form.start + Polynomial(size)).expr()};
    for (std::size_t d = first; d < levels.size(); ++d) {
      if (form.strides[d].is_zero()) continue;
      const Expr most = steps(levels, d);
      if (!most) return std::nullopt;
      const Expr span = multiply(form.strides[d].expr(), most);
      range = {add(range.low, minimum(span, i64(0))), add(range.high, maximum(span, i64(0)))};
    }
    return range;
  }

  /// The bytes that a subscript reaches from level `first` inward, counted from `origin`.
  [[nodiscard]] std::optional<Range> reach(const Subscript& subscript, std::size_t first,
                                           const Polynomial& origin = {}) const {
    if (!subscript.form) return std::nullopt;
    return range_of({subscript.form->start - origin, subscript.form->strides}, subscript.access->levels,
                    first, subscript.size);
  }

  /// Whether the two move together in the first `count` loops.
  static bool move_together(const Subscript& a, const Subscript& b, std::size_t count) {
    const auto first = a.form->strides.begin();
    return std::equal(first, first + static_cast<std::ptrdiff_t>(count), b.form->strides.begin());
  }

  /// The whole loop reaches different bytes through the two.
  [[nodiscard]] Expr never_meet(const Subscript& a, const Subscript& b) const {
    const std::size_t first = move_together(a, b, depth_) ? depth_ : 0;
    const auto x = reach(a, first, a.form->start);
    const auto y = reach(b, first, a.form->start);
    return x && y ? either(less_equal(x->high, y->low), less_equal(y->high, x->low)) : i32(0);
  }

  /// One iteration's bytes lie within one stride.
  [[nodiscard]] Expr fit_in_stride(const Subscript& a, const Subscript& b) const {
    const auto x = reach(a, depth_ + 1, a.form->start);
    const auto y = reach(b, depth_ + 1, a.form->start);
    if (!x || !y) return i32(0);
    return less_equal(subtract(maximum(x->high, y->high), minimum(x->low, y->low)),
                      magnitude(a.form->strides[depth_].expr()));
  }

  /// As digits of a number do, the counters tell the bytes apart: each stride from the loop's own upward
  /// exceeds all that the smaller ones span. This covers a loop over columns around one over rows.
  [[nodiscard]] Expr are_digits(const Subscript& a, const Subscript& b) const {
    std::vector<std::pair<Expr, Expr>> digits;  // Stride and span; the loop's own first.
    Polynomial gap = b.form->start - a.form->start;
    for (std::size_t d = depth_; d < std::max(a.form->strides.size(), b.form->strides.size()); ++d) {
      const auto stride_in = [d](const Subscript& s) {
        return d < s.form->strides.size() ? s.form->strides[d] : Polynomial();
      };
      if (stride_in(a) != stride_in(b)) return i32(0);
      if (stride_in(a).is_zero()) continue;
      const Expr x = steps(a.access->levels, d);
      const Expr y = steps(b.access->levels, d);
      if (!x || !y) return i32(0);
      // A gap of whole strides of an inner loop only lengthens that loop.
      const std::int64_t shift = d == depth_ ? 0 : gap.ratio_to(stride_in(a)).value_or(0);
      if (shift != 0) gap = Polynomial();
      const Expr stride = magnitude(stride_in(a).expr());
      digits.emplace_back(stride,
                          multiply(stride, add(ir::same(x, y) ? x : maximum(x, y), i64(std::abs(shift)))));
    }
    if (digits.size() < 2) return i32(0);
    Expr holds = i32(1);
    for (const auto& digit : digits) {
      Expr below = add(i64(std::max(a.size, b.size)), magnitude(gap.expr()));
      for (const auto& other : digits) {
        if (&other != &digit)
          below = add(below, ir::select(less_equal(other.first, digit.first), other.second, i64(0)));
      }
      holds = both(holds, either(less(digit.first, digits[0].first), less_equal(below, digit.first)));
    }
    return holds;
  }

  /// The condition under which two different iterations never meet through these subscripts.
  [[nodiscard]] Expr separate(const Subscript& a, const Subscript& b) const {
    if (!a.form || !b.form) return i32(0);
    const auto is_unsigned = [](const Subscript& subscript) {
      return std::ranges::count(subscript.access->address.widenings, Scalar::u32, &Widening::type) != 0;
    };
    if (!is_unsigned(a) && !is_unsigned(b)) return separate_forms(a, b);
    // Adding a large `unsigned` subtracts, so elements that seem far apart may be neighbours.
    const Expr gap = magnitude((b.form->start - a.form->start).expr());
    return both(less(gap, i64(std::min(a.size, b.size) << 31)), separate_forms(a, b));
  }

  [[nodiscard]] Expr separate_forms(const Subscript& a, const Subscript& b) const {
    if (!move_together(a, b, depth_ + 1)) return never_meet(a, b);
    const Polynomial& stride = a.form->strides[depth_];
    const Polynomial gap = b.form->start - a.form->start;
    if (stride.is_zero()) return gap.is_zero() ? i32(0) : never_meet(a, b);
    if (distance(a, b)) return i32(0);
    Expr fits = fit_in_stride(a, b);
    if (ir::constant_of(fits) == 1) return fits;
    return either(either(fits, are_digits(a, b)), gap.is_zero() ? i32(0) : never_meet(a, b));
  }

  /// How many iterations after `a` wrote an element `b` reaches it, where that is plain.
  [[nodiscard]] std::optional<std::int64_t> distance(const Subscript& a, const Subscript& b) const {
    if (!a.form || !b.form || a.form->strides != b.form->strides || a.form->strides[depth_].is_zero())
      return std::nullopt;
    const auto iterations = (a.form->start - b.form->start).ratio_to(a.form->strides[depth_]);
    return iterations == 0 ? std::nullopt : iterations;
  }

  [[nodiscard]] Expr separate(const Reference& a, const Reference& b) const {
    if (a.row.has_value() != b.row.has_value()) return i32(0);
    const Expr by_bytes = separate(a.bytes, b.bytes);
    return a.row ? either(separate(*a.row, *b.row), by_bytes) : by_bytes;
  }

  [[nodiscard]] std::string explain(const Reference& a, const Reference& b) const {
    const auto iterations = a.row && b.row ? distance(*a.row, *b.row) : distance(a.bytes, b.bytes);
    const char* verb = b.access->is_write ? "writes" : "reads";
    if (iterations) {
      return fmt::format("an iteration {} the element of '{}' that is written {} iteration{} {}", verb,
                         a.name(), std::abs(*iterations), std::abs(*iterations) == 1 ? "" : "s",
                         *iterations > 0 ? "before" : "later");
    }
    if (!a.bytes.form || !b.bytes.form) {
      return fmt::format("an index of '{}' is not linear in the loop's variable, so two iterations may meet",
                         a.name());
    }
    return fmt::format("one iteration {} an element of '{}' that another writes", verb, a.name());
  }

  /// Appends what the builtin `apart` needs to know of one reference; false if its rows are not known.
  bool describe(const Reference& reference, std::vector<Expr>& arguments) const {
    const auto rows = reference.row ? reach(*reference.row, 0) : Range{i64(0), i64(-8)};
    if (!rows) return false;
    const Range bytes = reach(reference.bytes, 0).value_or(Range{i64(-far), i64(far)});
    arguments.insert(arguments.end(),
                     {ir::offset(reference.array, rows->low), divide(subtract(rows->high, rows->low), i64(8)),
                      bytes.low, bytes.high, i64(reference.access->is_write ? 1 : 0)});
    return true;
  }

  bool require_apart(const std::vector<const Reference*>& references, const Expr& unless) {
    LaunchTest::Overlap overlap{.unless = unless};
    for (const Reference* reference : references) {
      if (!describe(*reference, overlap.arguments)) return false;
    }
    test_.include(overlap);
    return true;
  }

  static bool cannot_overlap(const Reference& a, const Reference& b) {
    // Another pointer may be derived from a `restrict` one, and `restrict` says nothing of a table's rows.
    const auto is_own_object = [](const Reference& reference) {
      const ir::Type* type = reference.array->op == Op::read ? reference.array->variable()->type : nullptr;
      return !reference.row && (reference.array->op == Op::address || (type != nullptr && type->is_restrict));
    };
    if (!may_alias(a.access->type, b.access->type)) return true;
    if (!a.array || !b.array || ir::same(a.array, b.array)) return false;
    return is_own_object(a) && is_own_object(b) && a.array->op == b.array->op;
  }

  std::optional<std::string> judge(const Reference& a, const Reference& b) {
    const bool is_one_array = a.array && ir::same(a.array, b.array) && a.row.has_value() == b.row.has_value();
    if (!is_one_array && cannot_overlap(a, b)) return std::nullopt;
    const auto unknown = [&] {
      return fmt::format("'{}' may overlap '{}' in another iteration", a.name(), b.name());
    };
    if (!a.array || !b.array) return unknown();

    const Expr are_separate = separate(a, b);
    if (!is_one_array) {
      const Expr are_one = a.row ? i32(0) : both(equal(a.array, b.array), are_separate);
      return require_apart({&a, &b}, are_one) ? std::nullopt : std::optional(unknown());
    }
    if (ir::constant_of(are_separate) == 0) return explain(a, b);
    if (!ir::constant_of(are_separate)) test_.include(are_separate);
    return !a.row || require_distinct_rows(a, b) ? std::nullopt : std::optional(unknown());
  }

  /// Different row pointers of one array must lead to different bytes, over all that the two reach.
  bool require_distinct_rows(const Reference& a, const Reference& b) {
    const auto x = reach(*a.row, 0);
    const auto y = reach(*b.row, 0);
    if (!x || !y) return false;
    const auto least = [](const Expr& p, const Expr& q) { return ir::same(p, q) ? p : minimum(p, q); };
    const auto greatest = [](const Expr& p, const Expr& q) { return ir::same(p, q) ? p : maximum(p, q); };
    const Range everything{i64(-far), i64(far)};
    const Range u = reach(a.bytes, 0).value_or(everything);
    const Range v = reach(b.bytes, 0).value_or(everything);
    const Expr first = least(x->low, y->low);
    LaunchTest::Overlap overlap{
        {ir::offset(a.array, first), divide(subtract(greatest(x->high, y->high), first), i64(8)),
         least(u.low, v.low), greatest(u.high, v.high), i64(1)},
        i32(0)};
    test_.include(overlap);
    return true;
  }

  const Nest& nest_;
  const ir::For& loop_;
  Effects effects_;
  std::size_t depth_ = 0;  ///< Of the loop in the nest.
  LaunchTest test_;
};

}  // namespace

void LaunchTest::rewrite(const ir::Replace& replace) {
  const auto apply = [&](Expr& expr) { expr = ir::rewrite(expr, replace); };
  std::ranges::for_each(conditions, apply);
  for (Overlap& overlap : overlaps) {
    std::ranges::for_each(overlap.arguments, apply);
    apply(overlap.unless);
  }
}

void LaunchTest::include(const Expr& condition) {
  const auto is_same = [&](const Expr& other) { return ir::same(other, condition); };
  if (std::ranges::none_of(conditions, is_same)) conditions.push_back(condition);
}

void LaunchTest::include(const Overlap& overlap) {
  const auto earlier = std::ranges::find_if(overlaps, [&](const Overlap& other) {
    return std::ranges::equal(other.arguments, overlap.arguments, ir::same);
  });
  if (earlier == overlaps.end()) {
    overlaps.push_back(overlap);
  } else if (!ir::same(earlier->unless, overlap.unless)) {
    earlier->unless = both(earlier->unless, overlap.unless);
  }
}

void LaunchTest::include(const LaunchTest& other) {
  for (const Expr& condition : other.conditions) include(condition);
  for (const Overlap& overlap : other.overlaps) include(overlap);
}

Verdict find_dependence(const Nest& nest, const std::vector<NestAccess>& accesses, const ir::For& loop) {
  return Analysis(nest, loop).run(accesses);
}

Expr emit_launch_test(const Context& context, const LaunchTest& test, Emitter& out) {
  Conjunction all(out);
  for (const Expr& condition : test.conditions) all.require(condition);
  for (const LaunchTest::Overlap& overlap : test.overlaps) {
    std::vector<Expr> arguments;
    arguments.reserve(overlap.arguments.size());
    for (const Expr& argument : overlap.arguments) arguments.push_back(all.keep(argument));
    Variable* is_met = out.variable(all.safe(overlap.unless));
    Block ask;
    Emitter asking = out.into(ask);
    asking.emit(ir::Assign{
        is_met, ir::truth(asking.call(context.builtin(ir::directive_call::apart), std::move(arguments)))});
    out.emit(ir::If{both(all.holds(), ir::logical_not(ir::read(is_met))), std::move(ask), {}});
    all.require(ir::read(is_met));
  }
  return all.holds();
}

}  // namespace accsh::plan
