#include "analysis/dependence.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/references.hpp"

namespace accsh::analysis {
namespace {

/// Stands for "to the end of the allocation" where the bytes that an access reaches are not known.
constexpr std::int64_t far = std::int64_t{1} << 60;
/// More references than this are compared as one run of bytes.
constexpr std::size_t most_compared = 16;
/// A loop whose subscripts need more tests than this runs in order.
constexpr int most_tests = 50'000;

Interval joined(const Interval& a, const Interval& b) {
  return {ir::same(a.low, b.low) ? a.low : minimum(a.low, b.low),
          ir::same(a.high, b.high) ? a.high : maximum(a.high, b.high)};
}

/// Compares the arrays of one loop, and collects what must be tested.
class Comparison {
 public:
  /// What must not meet: the accesses of different iterations, or any write and a read that was guessed at.
  enum class Goal : std::uint8_t { independence, guesses };

  Comparison(const SubscriptTests& tests, const PointsTo& points_to, std::size_t depth, Goal goal)
      : tests_(tests), points_to_(points_to), depth_(depth), goal_(goal) {}

  Verdict run(const std::vector<Array>& arrays) {
    for (const Array& array : arrays) {
      if (!conflict(array, array)) continue;
      if (!array.base) return {may_overlap(array, array)};
      for (const Expr& condition : compare(array, array)) test_.include(condition);
      if (dependence_) return {std::move(dependence_)};
      if (array.has_rows) include_in_sweep(array);
    }
    for (auto a = arrays.begin(); a != arrays.end(); ++a) {
      for (auto b = std::next(a); b != arrays.end(); ++b) {
        if (!conflict(*a, *b) || !points_to_.may_alias(a->targets, b->targets)) continue;
        if (!a->base || !b->base) return {may_overlap(*a, *b)};
        require_apart(*a, *b);
      }
    }
    if (swept_.empty()) return {std::nullopt, std::move(test_)};
    LaunchTest::Overlap sweep{.unless = i32(0)};
    for (const Array* array : swept_) {
      if (!describe(*array, sweep.arguments)) return {may_overlap(*array, *array)};
    }
    test_.include(sweep);
    test_.reads_row_pointers = true;
    return {std::nullopt, std::move(test_)};
  }

 private:
  static std::string may_overlap(const Array& a, const Array& b) {
    return fmt::format("'{}' may overlap '{}' in another iteration", a.name, b.name);
  }

  [[nodiscard]] bool conflict(const Use& a, const Use& b) const {
    if (goal_ == Goal::guesses) return (a.is_guessed && b.is_write) || (b.is_guessed && a.is_write);
    const bool commute = (a.op || a.constant) && a.is_like(b);
    return (a.is_write || b.is_write) && !(a.is_named && b.is_named) && !commute;
  }

  [[nodiscard]] bool conflict(const Array& a, const Array& b) const {
    return std::ranges::any_of(a.uses, [&](const Use& x) {
      return std::ranges::any_of(b.uses, [&](const Use& y) { return conflict(x, y); });
    });
  }

  /// What keeps the references of two arrays apart if they are one. Sets `dependence_` if nothing can.
  std::vector<Expr> compare(const Array& a, const Array& b) {
    conditions_.clear();
    name_ = a.name;
    for (const Family& x : a.families) {
      for (const Family& y : b.families) {
        if (&x == &y) compare_within(x);
        if (&a != &b || &x < &y) compare_groups(x, y);
        if (dependence_) return {};
      }
    }
    return std::move(conditions_);
  }

  void compare_groups(std::span<const Reference> some, std::span<const Reference> others) {
    const std::vector<Reference> xs = summary_of(some), ys = summary_of(others);
    for (const Reference& x : xs) {
      for (const Reference& y : ys) compare_pair(x, y, goal_ == Goal::guesses);
    }
  }

  /// The references if they are few; else the run of bytes that they write, and the one that they read.
  static std::vector<Reference> summary_of(std::span<const Reference> references) {
    if (references.size() <= most_compared) return {references.begin(), references.end()};
    std::vector<Reference> sorted(references.begin(), references.end()), hulls;
    const auto reads =
        std::ranges::stable_partition(sorted, [](const Reference& each) { return each.use.is_write; });
    for (const std::span part :
         {std::span(sorted.begin(), reads.begin()), std::span(reads.begin(), reads.end())}) {
      if (!part.empty()) hulls.push_back(hull_of(part));
    }
    return hulls;
  }

  /// A large family falls into clusters that lie far apart, as the planes of `u[m][k][j][i]` for each `m` do.
  /// If a cluster never meets its neighbours, it meets no other.
  void compare_within(const Family& family) {
    if (std::ranges::none_of(family, [](const Reference& each) { return each.use.is_write; })) return;
    std::int64_t widest_gap = family.size() > most_compared && family[0].bytes.form ? 0 : far;
    for (std::size_t level = depth_; widest_gap != far && level < family[0].bytes.form->strides.size();
         ++level) {
      const std::int64_t stride = family[0].bytes.form->strides[level].as_constant().value_or(far);
      widest_gap = stride <= -far / 2 || stride >= far / 2 ? far : std::max(widest_gap, 2 * std::abs(stride));
    }
    std::optional<Reference> previous;
    for (auto first = family.begin(), last = first; first != family.end(); first = last) {
      for (std::int64_t end = first->offset(); last != family.end() && last->offset() - end <= widest_gap;
           ++last)
        end = std::max(end, last->offset() + last->bytes.size);
      const std::vector<Reference> cluster = summary_of({first, last});
      for (auto x = cluster.begin(); x != cluster.end(); ++x) {
        for (auto y = x; y != cluster.end(); ++y) compare_pair(*x, *y, goal_ == Goal::guesses);
      }
      Reference hull = hull_of({first, last});
      // A neighbour that conflicts with nothing may stand before one that does.
      hull.use = {.is_write = true, .is_guessed = true};
      if (previous) compare_pair(*previous, hull, true);
      previous = std::move(hull);
    }
  }

  void compare_pair(const Reference& a, const Reference& b, bool must_never_meet) {
    if (dependence_ || !conflict(a.use, b.use)) return;
    if (++tests_made_ > most_tests) {
      dependence_ = fmt::format("'{}' has too many different subscripts to compare", name_);
      return;
    }
    const auto test = must_never_meet ? &SubscriptTests::never_meet : &SubscriptTests::separate;
    Expr holds = (tests_.*test)(a.bytes, b.bytes);
    if (a.row) holds = either((tests_.*test)(*a.row, *b.row), holds);
    if (ir::constant_of(holds) == 0) dependence_ = a.use.is_write ? explain(a, b) : explain(b, a);
    if (!ir::constant_of(holds)) conditions_.push_back(std::move(holds));
  }

  [[nodiscard]] std::string explain(const Reference& write, const Reference& other) const {
    const auto iterations =
        write.row ? tests_.distance(*write.row, *other.row) : tests_.distance(write.bytes, other.bytes);
    const char* verb = other.use.is_write ? "writes" : "reads";
    if (iterations) {
      return fmt::format("an iteration {} the element of '{}' that is written {} iteration{} {}", verb, name_,
                         std::abs(*iterations), std::abs(*iterations) == 1 ? "" : "s",
                         *iterations > 0 ? "before" : "later");
    }
    if (!write.bytes.form || !other.bytes.form)
      return fmt::format("an index of '{}' is not linear in the loop's variable, so two iterations may meet",
                         name_);
    return fmt::format("one iteration {} an element of '{}' that another writes", verb, name_);
  }

  /// Appends what the builtin `apart` needs to know of an array; false if its rows are not known.
  bool describe(const Array& array, std::vector<Expr>& arguments) {
    std::optional<Interval> rows, bytes;
    bool is_whole = false;
    for (const Family& family : array.families) {
      const Reference hull = hull_of(family);
      if (hull.row) {
        const auto own = tests_.reach(*hull.row);
        if (!own) return false;
        test_.include(hull.row->is_exact);
        rows = rows ? joined(*rows, *own) : own;
      }
      const auto own = tests_.reach(hull.bytes);
      is_whole = is_whole || !own;
      if (is_whole) continue;
      const Interval sure{ir::select(hull.bytes.is_exact, own->low, i64(-far)),
                          ir::select(hull.bytes.is_exact, own->high, i64(far))};
      bytes = bytes ? joined(*bytes, sure) : sure;
    }
    if (is_whole) bytes = {i64(-far), i64(far)};
    arguments.insert(arguments.end(),
                     {ir::offset(array.base, rows ? rows->low : i64(0)),
                      rows ? divide(subtract(rows->high, rows->low), i64(size_of(Scalar::ptr))) : i64(-1),
                      bytes->low, bytes->high, i64(std::ranges::any_of(array.uses, &Use::is_write) ? 1 : 0)});
    return true;
  }

  /// A test of rows takes time for each, so all arrays that have to do with rows share one.
  void include_in_sweep(const Array& array) {
    if (std::ranges::count(swept_, &array) == 0) swept_.push_back(&array);
  }

  void require_apart(const Array& a, const Array& b) {
    if (a.has_rows || b.has_rows) {
      include_in_sweep(a);
      return include_in_sweep(b);
    }
    // A function that works element by element may be given one array twice.
    LaunchTest::Overlap overlap{.unless = i32(0)};
    if (a.families.size() * b.families.size() <= most_compared) {
      overlap.unless = equal(a.base, b.base);
      const std::vector<Expr> conditions = compare(a, b);
      for (const Expr& condition : conditions) overlap.unless = both(overlap.unless, condition);
      if (std::exchange(dependence_, std::nullopt) || conditions.size() > most_compared)
        overlap.unless = i32(0);
    }
    describe(a, overlap.arguments);
    describe(b, overlap.arguments);
    test_.include(overlap);
  }

  const SubscriptTests& tests_;
  const PointsTo& points_to_;
  std::size_t depth_;
  Goal goal_;
  LaunchTest test_;
  std::vector<const Array*> swept_;
  int tests_made_ = 0;

  // Of the arrays that are being compared.
  std::string name_;
  std::vector<Expr> conditions_;
  std::optional<std::string> dependence_;
};

/// Whether each iteration of the loop has its own copy of what an access reaches.
bool is_private(const NestAccess& access, const ir::For& loop, const ModRef& of_loop) {
  const Expr& base = access.address.base;
  if (names_variable(*base) && names(loop.schedule->directive.reductions, base->variable())) return true;
  return std::ranges::all_of(access.targets, [&](const Object& object) {
    return object.kind == Object::Kind::variable && of_loop.declares(object.variable);
  });
}

/// An array that each iteration of `loop` would fold partial results into, whichever elements it names.
const Variable* reduced_inside(const ir::For& loop, const ModRef& of_loop) {
  const Variable* found = nullptr;
  ir::walk(loop.body, [&](const Stmt& stmt) {
    if (!stmt.is<ir::For>() || !stmt.as<ir::For>()->schedule) return;
    for (const ir::Reduction& reduction : stmt.as<ir::For>()->schedule->directive.reductions) {
      Variable* variable = reduction.section.variable;
      const bool is_own = of_loop.declares(variable) && variable->scalar != Scalar::ptr;
      if (reduction.section.base && !is_own && !names(loop.schedule->directive.reductions, variable))
        found = variable;
    }
  });
  return found;
}

std::optional<std::string> find_obstacle(const ModRef& of_loop) {
  if (const Stmt* obstacle = of_loop.obstacle()) {
    const auto* call = obstacle->as<ir::Call>();
    return call != nullptr ? fmt::format("it calls '{}', which has effects", call->site->name)
                           : "it orders its accesses to memory";
  }
  // A global that no pointer reaches is no access of the nest.
  for (Variable* variable : of_loop.globals_of_callees()) {
    const Object global{Object::Kind::variable, variable};
    if (variable->scalar != Scalar::none &&
        (of_loop.footprint_of_calls().written.contains(global) || of_loop.assignments(variable) != 0))
      return fmt::format("it sets '{}', which a function that it calls uses", variable->name);
  }
  return std::nullopt;
}

}  // namespace

Dependences::Dependences(ir::For& nest, const PointsTo& around, bool can_test)
    : around_(around), can_test_(can_test) {
  if (!can_test || !survey(nest, Nest::Trust::guesses)) survey(nest, Nest::Trust::proofs);
}

bool Dependences::survey(ir::For& nest, Nest::Trust trust) {
  nest_.emplace(nest, trust, &around_);
  accesses_ = nest_->all_accesses();
  loops_ = nest_->loops();
  guesses_ = {};
  std::vector<NestAccess> guessed;
  const auto note = [&](const Expr& resolved, const std::vector<NestLevel>& levels) {
    std::ranges::move(nest_->guesses_in(resolved, levels), std::back_inserter(guessed));
  };
  for (const NestAccess& access : accesses_) note(access.resolved, access.levels);
  for (const std::vector<NestLevel>& levels : loops_) {
    const NestLevel& level = levels.back();
    if (levels.size() > 1) note(level.count, levels);
    if (!level.test || !level.is_counted) continue;
    note(level.test, levels);
    guesses_.include(level.cannot_wrap);
  }
  if (guessed.empty()) return true;

  const SubscriptTests tests(*nest_, 0);
  References references(*nest_, tests, nest.body);
  for (const NestAccess& access : guessed) references.add(access, true);
  for (const NestAccess& access : accesses_) {
    if (access.is_write) references.add(access);
  }
  const Verdict verdict = Comparison(tests, around_, 0, Comparison::Goal::guesses).run(references.arrays());
  guesses_.include(verdict.test);
  return !verdict.dependence;
}

bool Dependences::require_harmless(const Expr& expr, const SubscriptTests& tests, LaunchTest& test) const {
  const auto is_covered = [&](const NestAccess& access) {
    const Subscript subscript = tests.subscript_for(access.address, access, access.size.value_or(0));
    const auto bytes = nest_->is_invariant(access.address.base) ? tests.reach(subscript) : std::nullopt;
    if (!bytes) return false;
    test.include(subscript.is_exact);
    test.include(ir::accessible(ir::offset(access.address.base, bytes->low),
                                subtract(bytes->high, bytes->low), false));
    return true;
  };
  return !ir::any_node(expr, [&](const ir::Node& node) {
    if (node.op != Op::load) return can_fault(node);
    return std::ranges::any_of(accesses_, [&](const NestAccess& access) {
      return access.access.site == node.access().site && !is_covered(access);
    });
  });
}

Verdict Dependences::judge(const ir::For& loop, std::span<const Expr> eager) const {
  const auto& levels = *std::ranges::find(loops_, &loop, [](const auto& each) { return each.back().loop; });
  if (!levels.back().is_counted) return {"its bound may change while it runs, or its index may wrap"};
  const ModRef of_loop(loop, &around_);
  if (auto obstacle = find_obstacle(of_loop)) return {std::move(obstacle)};
  if (const Variable* array = reduced_inside(loop, of_loop))
    return {fmt::format("a loop inside it reduces into all of '{}'", array->name)};

  const std::size_t depth = levels.size() - 1;
  const SubscriptTests tests(*nest_, depth);
  References references(*nest_, tests, loop.body);
  for (const NestAccess& access : accesses_) {
    const bool is_inside = access.levels.size() > depth && access.levels[depth].loop == &loop;
    if (is_inside && !is_private(access, loop, of_loop)) references.add(access);
  }
  Verdict verdict =
      Comparison(tests, around_, depth, Comparison::Goal::independence).run(references.arrays());
  if (verdict.dependence) return verdict;
  for (const Expr& expr : eager) {
    if (!require_harmless(expr, tests, verdict.test))
      return {"'&&' or '||' skips what could fault once an earlier iteration has settled it"};
  }
  verdict.test.include(guesses_);
  if (!can_test_ && !verdict.test.is_empty())
    return {"its iterations may overlap, depending on values that the host cannot test"};
  return verdict;
}

}  // namespace accsh::analysis
