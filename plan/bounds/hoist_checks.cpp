#include "plan/bounds/hoist_checks.hpp"

#include <algorithm>

#include "analysis/nest.hpp"
#include "plan/bounds/range_test.hpp"
#include "plan/kernel.hpp"
#include "plan/normalize/count_loops.hpp"

namespace accsh::plan {
namespace {

// A span is a sum of strides times counts. These limits keep it far from an overflow.
constexpr std::int64_t largest_span = std::int64_t{1} << 56;
constexpr std::int64_t largest_stride = std::int64_t{1} << 30;
constexpr std::int64_t largest_constant = std::int64_t{1} << 40;
constexpr std::size_t deepest_nest = 16;

/// Affine values that differ only by a constant, and so share a test.
struct Group {
  Expr base;  ///< Null for a value that must fit `type`.
  Scalar type = Scalar::none;
  Affine form;  ///< Without its constant term.
  std::vector<NestLevel> levels;
  std::int64_t low = 0, high = 0;  ///< The constants; for an access, `high` is past its last byte.
  std::uint32_t align = 1;
  bool is_write = false;
};

bool share_test(const Group& a, const Group& b) {
  const auto same_count = [](const NestLevel& x, const NestLevel& y) { return ir::same(x.count, y.count); };
  return ir::same(a.base, b.base) && a.type == b.type && a.align == b.align &&
         (a.low - b.low) % a.align == 0 && a.form.start == b.form.start && a.form.strides == b.form.strides &&
         std::ranges::equal(a.levels, b.levels, same_count);
}

class RangeTest {
 public:
  /// `is_for_turn`: see `test_turn`. Such a test also gives one form to the addresses that need none.
  RangeTest(Nest& nest, Emitter out, bool is_for_turn = false)
      : nest_(nest), test_(out), is_for_turn_(is_for_turn) {}

  /// Takes an access into the test, and gives what stands for it where the test holds.
  Nest::Replacement cover(const NestAccess& access) {
    if (!can_take(access)) return {};
    std::vector<Group> needed;
    if (!group_of(access.address.offset, access.levels, needed)) return {};
    Group& bytes = needed[0];
    bytes.base = access.address.base;
    if (!access.access.is_checked && !access.address.widenings.empty()) return {};
    if (!access.access.is_checked) return {rebuilt(bytes)};

    bytes.high += *access.size;
    bytes.align = access.access.align;
    bytes.is_write = access.is_write;
    const auto is_misaligned = [&](const Polynomial& stride) {
      return stride.as_constant() && !stride.is_multiple_of(bytes.align);
    };
    if (std::ranges::any_of(bytes.form.strides, is_misaligned)) return {};
    for (const Widening& widening : access.address.widenings) {
      if (!group_of(widening.value, access.levels, needed)) return {};
      needed.back().type = widening.narrow->type;
    }

    rely_on(access.resolved);
    for (const NestLevel& level : access.levels) fix_count(level);
    if (const Expr value = invariant_value(access)) return {.value = value};
    if (access.is_write) covered_stores_.insert(access.resolved);
    Expr unchecked = rebuilt(needed[0]);
    for (Group& group : needed) add(std::move(group));
    return {std::move(unchecked)};
  }

  /// Emits the rest of the test; null if no access was taken in.
  Expr finish(const std::vector<NestAccess>& stores) {
    // Where a store goes must itself stay as it was tested.
    for (const NestAccess& store : stores) {
      if (!guesses_.empty()) rely_on(store.address.base);
    }
    for (const Group& group : groups_) require(group);
    for (const NestAccess& store : stores) {
      if (!covered_stores_.contains(store.resolved)) require_other_allocation(store);
    }
    return groups_.empty() && !has_values_ ? nullptr : test_.holds();
  }

 private:
  [[nodiscard]] bool can_take(const NestAccess& access) const {
    const Address& address = access.address;
    if (access.kind != NestAccess::Kind::written || !access.size || access.levels.size() > deepest_nest ||
        !nest_.is_invariant(address.base) || !nest_.can_be_predicted(access.resolved))
      return false;
    if (!is_for_turn_) return access.access.is_checked;
    if (access.access.is_checked && !access.is_conditional) return true;
    // Without checks, only the range of an argument is really tested, and no load in the test is guarded.
    return !can_fault(access.resolved) && (!access.is_conditional || is_argument(address.base));
  }

  [[nodiscard]] bool has_fixed_count(const NestLevel& level) const {
    return level.is_counted && nest_.is_invariant(level.count) &&
           (!level.test || nest_.can_be_predicted(level.test));
  }

  /// Evaluates what could fault in an expression, and notes the loads that it takes for invariant with no
  /// proof.
  void rely_on(const Expr& resolved) {
    if (can_fault(resolved)) keep_faulting_parts(resolved);
    for (NestAccess& guess : nest_.guesses_in(resolved, {})) {
      const auto is_same = [&](const NestAccess& other) {
        return ir::same(other.resolved, guess.resolved) && other.size == guess.size;
      };
      if (std::ranges::none_of(guesses_, is_same)) guesses_.push_back(std::move(guess));
    }
  }

  void keep_faulting_parts(const Expr& resolved) {
    if (nest_.is_invariant(resolved)) {
      test_.safe(resolved);
    } else {
      for (const Expr& operand : resolved->operands) keep_faulting_parts(operand);
    }
  }

  /// The loop runs for the very count that was tested, even if a race changes its bound.
  void fix_count(const NestLevel& level) {
    if (!has_fixed_count(level) || !fixed_.insert(level.loop).second) return;
    rely_on(level.count);
    level.loop->end = test_.keep(level.count);
    test_.require(less(i64(0), level.loop->end));
    if (!level.test) return;
    rely_on(level.test);
    rely_on(level.cannot_wrap);
    test_.require(level.cannot_wrap);
    confirm_count(*level.loop);
  }

  /// The value of a load that describes data, as a size or a pointer in a struct does; else null.
  Expr invariant_value(const NestAccess& access) {
    if (is_for_turn_ || access.is_write || access.atomic != nullptr || !nest_.is_invariant(access.resolved) ||
        !(is_integer(access.type) || access.type == Scalar::ptr))
      return nullptr;
    const Expr load = ir::load(access.type, access.resolved, access.access);
    if (!nest_.is_stable(*load)) return nullptr;
    rely_on(load);
    has_values_ = true;
    return test_.keep(load);
  }

  /// How far a guessed load lies from a pointer.
  Expr distance_to(const NestAccess& guess, const Expr& pointer) {
    return test_.keep(subtract(wide(test_.keep(guess.resolved)), wide(pointer)));
  }

  void require_other_allocation(const NestAccess& store) {
    for (const NestAccess& guess : guesses_) {
      if (!nest_.mod_ref().points_to().may_alias(guess.targets, store.targets)) continue;
      const Expr base = test_.keep(store.address.base);
      test_.require(
          ir::logical_not(ir::accessible(ir::offset(base, distance_to(guess, base)), i64(1), false)));
    }
  }

  bool group_of(const Polynomial& value, const std::vector<NestLevel>& levels,
                std::vector<Group>& groups) const {
    auto form = nest_.affine(value, levels);
    const std::int64_t constant = value.constant_term();
    if (!form || constant < -largest_constant || constant > largest_constant) return false;
    Group group{.form = {form->start - Polynomial(constant), {}}, .low = constant, .high = constant};
    for (std::size_t d = 0; d < levels.size(); ++d) {
      if (form->strides[d].is_zero()) continue;
      if (!has_fixed_count(levels[d])) return false;
      group.form.strides.push_back(form->strides[d]);
      group.levels.push_back(levels[d]);
    }
    groups.push_back(std::move(group));
    return true;
  }

  void add(Group group) {
    std::vector<std::size_t>& candidates =
        groups_by_start_[group.form.start.hash() + (group.base ? SameExpr()(group.base) : 0)];
    const auto found = std::ranges::find_if(
        candidates, [&](std::size_t other) { return share_test(group, groups_[other]); });
    if (found == candidates.end()) {
      candidates.push_back(groups_.size());
      groups_.push_back(std::move(group));
      return;
    }
    Group* like = &groups_[*found];
    like->low = std::min(like->low, group.low);
    like->high = std::max(like->high, group.high);
    like->is_write = like->is_write || group.is_write;
  }

  /// The address in 64 bits throughout, outer loops first and the constant last, as compilers like it.
  Expr rebuilt(const Group& group) {
    Expr pointer = ir::offset(test_.keep(group.base), test_.keep(group.form.start.expr()));
    for (std::size_t d = 0; d < group.levels.size(); ++d) {
      pointer = ir::offset(
          pointer, multiply(ir::read(group.levels[d].counter), test_.keep(group.form.strides[d].expr())));
    }
    return ir::offset(pointer, i64(group.low));
  }

  void require(const Group& group) {
    std::vector<Progression> terms;
    for (std::size_t d = 0; d < group.levels.size(); ++d) {
      const Expr stride = test_.keep(group.form.strides[d].expr());
      const Expr count = test_.keep(group.levels[d].count);
      const std::int64_t widest = std::abs(
          std::clamp(ir::constant_of(stride).value_or(largest_stride), -largest_stride, largest_stride));
      test_.require(both(less(i64(-largest_stride), stride), less(stride, i64(largest_stride))));
      test_.require(less_equal(count, i64(largest_span / std::max<std::int64_t>(widest, 1))));
      // That of a variable-length array is a number of bytes.
      if (!group.form.strides[d].is_multiple_of(group.align))
        test_.require(equal(ir::binary(Op::bit_and, stride, i64(group.align - 1)), i64(0)));
      terms.push_back({stride, subtract(count, i64(1))});
    }
    const Interval span = interval_of({i64(group.low), i64(group.high)}, terms);
    const Expr low = test_.keep(span.low), high = test_.keep(span.high);
    const Expr start = test_.keep(group.form.start.expr());
    if (group.base) {
      const Expr first = ir::offset(test_.keep(group.base), test_.keep(analysis::add(start, low)));
      const Expr length = subtract(high, low);
      test_.require_access(first, length, group.align, group.is_write);
      for (const NestAccess& guess : group.is_write ? std::span(guesses_) : std::span<NestAccess>()) {
        const Expr distance = distance_to(guess, first);
        test_.require(either(less_equal(distance, i64(-*guess.size)), less_equal(length, distance)));
      }
      return;
    }
    const std::int64_t values = count_of_values(group.type), least = least_value(group.type);
    test_.require(
        both(less_equal(subtract(i64(least), low), start), less(start, subtract(i64(least + values), high))));
  }

  Nest& nest_;
  Conjunction test_;
  bool is_for_turn_;
  std::vector<Group> groups_;
  std::vector<NestAccess> guesses_;
  std::unordered_map<std::size_t, std::vector<std::size_t>> groups_by_start_;
  std::unordered_set<Expr, SameExpr, SameExpr> covered_stores_;
  std::set<const ir::For*> fixed_;
  bool has_values_ = false;
};

class Hoister {
 public:
  explicit Hoister(const Hoisting& hoisting) : hoisting_(hoisting) {}

  void block(Block& code, int depth) {
    Block result;
    for (Stmt& stmt : code) {
      Emitter out(hoisting_.arena, result, stmt.where);
      const auto* loop = stmt.as<ir::For>();
      if (loop != nullptr && hoisting_.applies_to(*loop, depth) && version(stmt, depth, out)) continue;
      ir::for_each_block(stmt, [&](Block& inner) { block(inner, depth + (loop != nullptr ? 1 : 0)); });
      out.append(std::move(stmt));
    }
    code = std::move(result);
  }

  std::vector<Variable*> results;

 private:
  bool version(Stmt& checked, int depth, Emitter& out) {
    Block fast{checked};
    ir::For& loop = *fast[0].as<ir::For>();
    std::optional<Nest> nest(std::in_place, loop, Nest::Trust::guesses);
    if (nest->mod_ref().frees()) return false;  // A range test does not hold past that.
    std::vector<NestAccess> stores = nest->accesses();
    std::erase_if(stores, [](const NestAccess& access) { return !access.is_write; });
    // A guess can be tested only against the stores whose allocation is known beforehand.
    const auto is_own = [&](const NestAccess& store) {
      return store.address.base->op == Op::address &&
             nest->mod_ref().declares(store.address.base->variable());
    };
    std::erase_if(stores, is_own);
    if (std::ranges::any_of(
            stores, [&](const NestAccess& store) { return !nest->is_invariant(store.address.base); })) {
      nest.emplace(loop, Nest::Trust::proofs);
      stores.clear();
    }

    Block setup;
    RangeTest test(*nest, out.into(setup));
    nest->for_each_access([&](const NestAccess& access) {
      return access.is_conditional && !hoisting_.speculates_on(access) ? Nest::Replacement{}
                                                                       : test.cover(access);
    });
    const Expr holds = test.finish(stores);
    if (!holds || ir::constant_of(holds) == 0) return false;

    block(loop.body, depth + 1);
    VariableMap names;
    for (Variable* local : declared(fast))
      if (!hoisting_.shares_objects || !local->in_memory()) names[local] = hoisting_.arena.add(*local);
    rename(fast, names);
    relabel(fast, hoisting_.label_count);
    ir::walk(checked, [](const Stmt& stmt) {
      if (schedule_of(stmt) != nullptr) stmt.as<ir::For>()->schedule->is_fallback = true;
    });
    out.append(std::move(setup));
    Variable* result = results.emplace_back(out.variable(holds));
    out.emit(ir::If{ir::read(result), std::move(fast), {std::move(checked)}});
    return true;
  }

  const Hoisting& hoisting_;
};

/// Makes the loads from these addresses before the statements that may or may not need them.
void load_early(Block& code, const std::set<Expr>& addresses, ir::Arena& arena) {
  Block result;
  for (Stmt& stmt : code) {
    Emitter out(arena, result, stmt.where);
    Block one{std::move(stmt)};
    if (auto* loop = one[0].as<ir::For>()) {
      load_early(loop->body, addresses, arena);
    } else {
      ir::rewrite(one, [&](const Expr& node) {
        return node->op == Op::load && addresses.contains(node->operands[0]) ? out.keep(node) : nullptr;
      });
    }
    out.append(std::move(one));
  }
  code = std::move(result);
}

}  // namespace

Expr test_turn(ir::For& turn, Emitter& out) {
  Nest nest(turn, Nest::Trust::proofs);
  RangeTest test(nest, out, true);
  std::set<Expr> harmless;
  nest.for_each_access([&](const NestAccess& access) {
    const Expr address = test.cover(access).unchecked_address;
    if (address && access.is_conditional && access.access.is_checked && !access.access.is_volatile) {
      const Variable& array = *access.address.base->variable();
      if (array.is_unaliased && array.is_read_only) harmless.insert(address);
    }
    return Nest::Replacement{address};
  });
  Expr holds = test.finish({});
  load_early(turn.body, harmless, out.arena());
  return holds ? holds : i32(1);
}

std::vector<Variable*> hoist_checks(Block& block, const Hoisting& hoisting) {
  Hoister hoister(hoisting);
  hoister.block(block, 0);
  return std::move(hoister.results);
}

}  // namespace accsh::plan
