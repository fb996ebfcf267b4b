#include "plan/hoist_checks.hpp"

#include <algorithm>

#include "plan/calls.hpp"
#include "plan/kernel.hpp"
#include "plan/nest.hpp"
#include "plan/range_test.hpp"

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

  /// Takes an access into the test, and gives its address for where the test holds; null if it cannot.
  Expr cover(const NestAccess& access) {
    const Address& address = access.address;
    if (!can_take(access)) return nullptr;
    std::vector<Group> needed;
    if (!group_of(address.offset, access.levels, needed)) return nullptr;
    Group& bytes = needed[0];
    bytes.base = address.base;
    if (!access.access.is_checked) return address.widenings.empty() ? rebuilt(bytes) : nullptr;
    bytes.high += *access.size;
    bytes.align = access.access.align;
    bytes.is_write = access.is_write;
    const auto is_aligned = [&](const Polynomial& stride) { return stride.is_multiple_of(bytes.align); };
    if (!std::ranges::all_of(bytes.form.strides, is_aligned)) return nullptr;
    for (const Widening& widening : address.widenings) {
      if (!group_of(widening.value, access.levels, needed)) return nullptr;
      needed.back().type = widening.type;
    }

    // The loops run for the very counts that were tested, even if a race or a pun changes their bounds.
    for (const NestLevel& level : access.levels) {
      if (!nest_.is_invariant(level.count)) continue;
      level.loop->end = test_.keep(level.count);
      test_.require(less(i64(0), level.loop->end));
    }
    Expr unchecked = rebuilt(needed[0]);
    for (Group& group : needed) add(std::move(group));
    return unchecked;
  }

  /// Emits the rest of the test; null if no access was taken in.
  Expr finish() {
    for (const Group& group : groups_) require(group);
    return groups_.empty() ? nullptr : test_.holds();
  }

 private:
  [[nodiscard]] bool can_take(const NestAccess& access) const {
    const Address& address = access.address;
    if (!access.size || access.levels.size() > deepest_nest || !nest_.is_invariant(address.base))
      return false;
    if (!is_for_turn_) return access.access.is_checked;
    if (access.access.is_checked && !access.is_conditional) return true;
    // Without checks, only the range of an argument is really tested, and no load in the test is guarded.
    return !can_fault(address.base) && !can_fault(address.offset.expr()) &&
           (!access.is_conditional || is_argument(address.base));
  }

  bool group_of(const Polynomial& value, const std::vector<NestLevel>& levels,
                std::vector<Group>& groups) const {
    auto form = nest_.affine(value, levels);
    const std::int64_t constant = value.constant_term();
    if (!form || constant < -largest_constant || constant > largest_constant) return false;
    Group group{.form = {form->start - Polynomial(constant), {}}, .low = constant, .high = constant};
    for (std::size_t d = 0; d < levels.size(); ++d) {
      if (form->strides[d].is_zero()) continue;
      if (!nest_.is_invariant(levels[d].count)) return false;
      group.form.strides.push_back(form->strides[d]);
      group.levels.push_back(levels[d]);
    }
    groups.push_back(std::move(group));
    return true;
  }

  void add(Group group) {
    const auto like =
        std::ranges::find_if(groups_, [&](const Group& other) { return share_test(group, other); });
    if (like == groups_.end()) {
      groups_.push_back(std::move(group));
      return;
    }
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
    Expr low = i64(group.low);
    Expr high = i64(group.high);
    for (std::size_t d = 0; d < group.levels.size(); ++d) {
      const Expr stride = test_.keep(group.form.strides[d].expr());
      const Expr count = test_.keep(group.levels[d].count);
      const Expr span = test_.keep(multiply(stride, subtract(count, i64(1))));
      const std::int64_t constant = ir::constant_of(stride).value_or(0);
      if (constant > -largest_stride && constant < largest_stride && constant != 0) {
        test_.require(less_equal(count, i64(largest_span / std::abs(constant))));
        (constant > 0 ? high : low) = plan::add(constant > 0 ? high : low, span);
      } else {
        test_.require(both(less(i64(-largest_stride), stride), less(stride, i64(largest_stride))));
        test_.require(less_equal(count, i64(largest_span / largest_stride)));
        low = plan::add(low, minimum(span, i64(0)));
        high = plan::add(high, maximum(span, i64(0)));
      }
    }
    const Expr start = test_.keep(group.form.start.expr());
    if (group.base) {
      const Expr first = ir::offset(test_.keep(group.base), test_.keep(plan::add(start, low)));
      test_.require_access(first, subtract(high, low), group.align, group.is_write);
      return;
    }
    const std::int64_t values = std::int64_t{1} << (8 * size_of(group.type));
    const std::int64_t least = is_signed(group.type) ? -values / 2 : 0;
    test_.require(
        both(less_equal(subtract(i64(least), low), start), less(start, subtract(i64(least + values), high))));
  }

  Nest& nest_;
  Conjunction test_;
  bool is_for_turn_;
  std::vector<Group> groups_;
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
    // A range test does not hold past a `free`.
    if (may_free(checked.as<ir::For>()->body)) return false;
    Block fast{checked};
    ir::For& loop = *fast[0].as<ir::For>();
    Block setup;
    Nest nest(loop);
    RangeTest test(nest, out.into(setup));
    nest.for_each_access([&](const NestAccess& access) {
      return access.is_conditional && !hoisting_.is_hopeful ? nullptr : test.cover(access);
    });
    const Expr holds = test.finish();
    if (!holds || ir::constant_of(holds) == 0) return false;

    block(loop.body, depth + 1);
    VariableMap names;
    fast = clone(fast, hoisting_.arena, names);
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
  Nest nest(turn);
  RangeTest test(nest, out, true);
  std::set<Expr> harmless;
  nest.for_each_access([&](const NestAccess& access) {
    Expr address = test.cover(access);
    if (address && access.is_conditional && access.access.is_checked && !access.access.is_volatile) {
      const Variable& array = *access.address.base->variable();
      if (array.is_unaliased && array.is_read_only) harmless.insert(address);
    }
    return address;
  });
  Expr holds = test.finish();
  load_early(turn.body, harmless, out.arena());
  return holds ? holds : i32(1);
}

std::vector<Variable*> hoist_checks(Block& block, const Hoisting& hoisting) {
  Hoister hoister(hoisting);
  hoister.block(block, 0);
  return std::move(hoister.results);
}

}  // namespace accsh::plan
