#include "plan/scalars.hpp"

#include <algorithm>
#include <array>

#include "plan/calls.hpp"
#include "plan/effects.hpp"
#include "plan/privatize.hpp"

namespace accsh::plan {
namespace {

using ir::ReductionOp;
using Role = ScalarUse::Role;
using MaybeOp = std::optional<ReductionOp>;

/// Matches the ways in which C programs accumulate into one variable.
class Accumulation {
 public:
  explicit Accumulation(const Variable* variable) : variable_(variable) {}

  /// The one operator by which all statements that mention the variable accumulate into it.
  MaybeOp find(const Block& body) {
    block(body);
    return is_possible_ ? op_ : std::nullopt;
  }

 private:
  /// Conversions that keep to integers or to floats do not disturb an accumulation.
  [[nodiscard]] Expr bare(Expr expr) const {
    while (expr->op == Op::convert && is_float(expr->type) == is_float(expr->operands[0]->type) &&
           size_of(expr->type) >= size_of(variable_->scalar)) {
      expr = expr->operands[0];
    }
    return expr;
  }
  static Expr unconverted(Expr expr) {
    while (expr->op == Op::convert) expr = expr->operands[0];
    return expr;
  }
  [[nodiscard]] bool is_variable(const Expr& expr) const { return is_read_of(bare(expr), variable_); }

  static MaybeOp operator_of(const ir::Node& node) {
    switch (node.op) {
      case Op::add:
      case Op::subtract: return ReductionOp::add;
      case Op::multiply: return ReductionOp::multiply;
      case Op::bit_and: return ReductionOp::bit_and;
      case Op::bit_or: return ReductionOp::bit_or;
      case Op::bit_xor: return ReductionOp::bit_xor;
      case Op::math:
        if (node.builtin()->name.starts_with("fmax")) return ReductionOp::maximum;
        return node.builtin()->name.starts_with("fmin") ? MaybeOp(ReductionOp::minimum) : std::nullopt;
      default: return std::nullopt;
    }
  }

  /// `v op x`, `x op v` and longer chains of one operator.
  [[nodiscard]] MaybeOp chain(const Expr& value) const {
    // Any conversion keeps the order of values, and a test for zero keeps the truth of a `_Bool`.
    Expr node = bare(value);
    if (unconverted(node)->op == Op::math) node = unconverted(node);
    const bool is_boolean = variable_->type != nullptr && variable_->type->kind == ir::TypeKind::boolean;
    if (is_boolean && node->op == Op::not_equal && node->operands[0]->op == Op::bit_or)
      node = node->operands[0];
    const MaybeOp op = operator_of(*node);
    if (!op) return std::nullopt;
    const bool in_left = mentions(node->operands[0], variable_);
    if (in_left == mentions(node->operands[1], variable_) || (!in_left && node->op == Op::subtract))
      return std::nullopt;
    const Expr& rest = node->operands[in_left ? 0 : 1];
    return is_variable(node->op == Op::math ? unconverted(rest) : rest) || chain(rest) == op ? op
                                                                                             : std::nullopt;
  }

  /// Where `test` compares the variable with `other`: whether taking `other` if it holds is a maximum.
  [[nodiscard]] MaybeOp extremum(const Expr& test, const Expr& other, bool takes_if_true) const {
    if ((test->op != Op::less && test->op != Op::less_equal) || mentions(other, variable_))
      return std::nullopt;
    const bool variable_is_less = is_variable(test->operands[0]);
    const std::size_t side = variable_is_less ? 0 : 1;
    if (!is_variable(test->operands[side]) ||
        !ir::same(unconverted(test->operands[1 - side]), unconverted(other))) {
      return std::nullopt;
    }
    return variable_is_less == takes_if_true ? ReductionOp::maximum : ReductionOp::minimum;
  }

  [[nodiscard]] MaybeOp choice(const Expr& value) const {
    const Expr node = bare(value);
    if (node->op != Op::select) return std::nullopt;
    const Expr& test = node->operands[0];
    const Expr& chosen = node->operands[1];
    const Expr& other = node->operands[2];
    if (is_variable(other)) return extremum(test, chosen, true);
    if (is_variable(chosen)) return extremum(test, other, false);

    const auto tests_variable = [&](const Expr& expr) {
      return expr->op == Op::not_equal && is_variable(expr->operands[0]) &&
             ir::constant_of(expr->operands[1]) == 0;
    };
    const auto uses =
        std::ranges::count_if(node->operands, [&](const Expr& each) { return mentions(each, variable_); });
    if (uses != 1 || std::ranges::none_of(node->operands, tests_variable)) return std::nullopt;
    if (ir::constant_of(other) == 0) return ReductionOp::all;
    return ir::constant_of(chosen) == 1 ? MaybeOp(ReductionOp::any) : std::nullopt;
  }

  [[nodiscard]] const ir::Assign* assignment(const Stmt& stmt) const {
    const auto* assign = stmt.as<ir::Assign>();
    return assign != nullptr && assign->variable == variable_ ? assign : nullptr;
  }

  void note(MaybeOp op) {
    is_possible_ = is_possible_ && op && (!op_ || op_ == op);
    op_ = op;
  }

  void block(const Block& code) {
    for (std::size_t k = 0; k < code.size(); ++k) {
      // An inlined call leaves its result in a temporary first.
      const auto* first = code[k].as<ir::Assign>();
      const auto* next = k + 1 < code.size() ? assignment(code[k + 1]) : nullptr;
      if (first && next && first->variable->name.empty() && mentions(first->value, variable_) &&
          is_read_of(next->value, first->variable)) {
        statement({ir::Assign{next->variable, first->value}, code[k++].where});
      } else {
        statement(code[k]);
      }
    }
  }

  void statement(const Stmt& stmt) {
    if (const auto* assign = assignment(stmt)) {
      const MaybeOp op = chain(assign->value);
      return note(op ? op : choice(assign->value));
    }
    if (const Schedule* schedule = schedule_of(stmt)) {
      for (const ir::Reduction& reduction : schedule->directive.reductions) {
        if (reduction.section.variable == variable_) return note(reduction.op);
      }
    }
    const auto* branch = stmt.as<ir::If>();
    if (branch != nullptr && mentions(branch->condition, variable_)) {
      const auto* assign =
          branch->then.size() == 1 && branch->otherwise.empty() ? assignment(branch->then[0]) : nullptr;
      return note(assign != nullptr ? extremum(branch->condition, assign->value, true) : std::nullopt);
    }
    ir::for_each_operand(
        stmt, [&](const Expr& expr) { is_possible_ = is_possible_ && !mentions(expr, variable_); });
    ir::for_each_block(stmt, [&](const Block& inner) { block(inner); });
  }

  const Variable* variable_;
  MaybeOp op_;
  bool is_possible_ = true;
};

bool names(const std::vector<ir::Reduction>& reductions, const Variable* variable) {
  return std::ranges::any_of(reductions,
                             [&](const ir::Reduction& each) { return each.section.variable == variable; });
}

/// Whether all iterations of a loop set the variable, or else none does, as its inner loops are empty.
bool is_always_set(const Block& body, const Variable* variable, const Effects& loop) {
  return !has_exit(body) && std::ranges::any_of(body, [&](const Stmt& stmt) {
    const auto* inner = stmt.as<ir::For>();
    if (inner != nullptr) return loop.is_invariant(inner->end) && is_always_set(inner->body, variable, loop);
    return stmt.is<ir::Assign>() && stmt.as<ir::Assign>()->variable == variable;
  });
}

/// How many statements set the variable to something that is not a constant, as a flag would be.
int count_computed_values(const Block& body, const Variable* variable) {
  int count = 0;
  ir::walk(body, [&](const Stmt& stmt) {
    const auto* assign = stmt.as<ir::Assign>();
    count += assign != nullptr && assign->variable == variable && assign->value->op != Op::constant ? 1 : 0;
  });
  return count;
}

/// Makes the iteration that would be last hand its value on.
void keep_last_value(ir::For& loop, Variable* variable, std::uint32_t& label_count, Emitter& declarations) {
  const bool may_stay = is_live_before(loop.body, variable, true);
  Variable* own = private_scalar(variable, loop.body, declarations);
  if (may_stay) declarations.emit(ir::Assign{own, ir::read(variable)});
  Emitter out = declarations.into(loop.body);
  if (has_exit(loop.body)) {
    const std::uint32_t end = label_count++;
    for_each_exit(loop.body, [&](Stmt& exit) { exit.node = ir::Goto{end}; });
    out.emit(ir::Label{end});
  }
  const ir::Assign hand_on{variable, ir::read(own)};
  out.emit(ir::If{equal(add(ir::read(loop.counter), i64(1)), loop.end), {{hand_on, out.where()}}, {}});
  loop.schedule->carried.push_back(variable);
}

class Inference {
 public:
  Inference(const Context& context, Region& region) : context_(context), region_(region) {}

  void block(Block& code, const std::vector<ir::Reduction>& outer) {
    for (Stmt& stmt : code) {
      if (!is_parallel_loop(stmt)) {
        ir::for_each_block(stmt, [&](Block& inner) { block(inner, outer); });
        continue;
      }
      ir::For& loop = *stmt.as<ir::For>();
      inherit(loop, outer);
      const std::vector<ScalarUse> uses = classify_scalars(region_, stmt);
      if (!must_keep_order(loop, uses)) settle(stmt, uses);
      block(loop.body, loop.schedule->directive.reductions);
    }
  }

 private:
  /// A loop that works on what a construct around it reduces takes part in that reduction.
  static void inherit(ir::For& loop, const std::vector<ir::Reduction>& outer) {
    std::vector<ir::Reduction>& own = loop.schedule->directive.reductions;
    const Effects effects(loop);
    for (const ir::Reduction& reduction : outer) {
      Variable* variable = reduction.section.variable;
      const bool takes_part = is_plain_scalar(reduction.section) ? effects.assignments(variable) != 0
                                                                 : mentioned(loop.body).contains(variable);
      if (takes_part && !names(own, variable)) own.push_back(reduction);
    }
  }

  /// Under `kernels` a scalar has its sequential value even where `independent` forgot about it.
  bool must_keep_order(ir::For& loop, const std::vector<ScalarUse>& uses) const {
    const auto carried = std::ranges::find_if(uses, [&](const ScalarUse& use) {
      return use.role == Role::carried && count_computed_values(loop.body, use.variable) != 0;
    });
    if (!is_kernels() || carried == uses.end()) return false;
    loop.schedule->directive.mode = Mode::sequential;
    context_.remark(loop.schedule->directive.where,
                    "loop over '{}' runs in order: '{}' carries a value through it or past it",
                    loop.schedule->index, carried->variable->name);
    return true;
  }

  /// A value that passes from one iteration to the next, in a copy that the host never sees, is no result.
  void warn_if_lost(const ir::For& loop, Variable* variable) const {
    const auto is_named = [&](const ir::Section& section) { return section.variable == variable; };
    if (region_.outlives(variable) || !region_.named.contains(variable) || !region_.is_live_after(variable) ||
        !is_live_before(loop.body, variable, false) ||
        std::ranges::any_of(region_.directive.first_privates, is_named)) {
      return;
    }
    context_.diagnostics.warning(Kind::inferred, loop.schedule->directive.where,
                                 "what this parallel loop makes of '{}' is lost, as it is firstprivate; name "
                                 "it in a 'reduction' clause",
                                 variable->name);
  }

  void settle(Stmt& stmt, const std::vector<ScalarUse>& uses) {
    ir::For& loop = *stmt.as<ir::For>();
    Schedule& schedule = *loop.schedule;
    const Location where = schedule.directive.where;
    Block declarations;
    Emitter out(context_.arena(), declarations, where);
    for (const ir::Section& section : schedule.directive.last_privates) {
      keep_last_value(loop, section.variable, region_.label_count, out);
    }
    for (const auto& [variable, role, op] : uses) {
      if (role == Role::temporary) {
        private_scalar(variable, loop.body, out);
        if (!variable->name.empty())
          context_.remark(where, "'{}' is private: it is set before it is read", variable->name);
      } else if (role == Role::last_value) {
        keep_last_value(loop, variable, region_.label_count, out);
        context_.remark(where, "'{}' is private, and keeps the value of the last iteration", variable->name);
      } else if (role == Role::accumulated && may_reduce(schedule, variable)) {
        schedule.directive.reductions.push_back({op, section_for(variable, where)});
        report_reduction(where, variable, op);
      } else {
        warn_if_lost(loop, variable);
        schedule.carried.push_back(variable);
      }
    }
    loop.body.insert(loop.body.begin(), declarations.begin(), declarations.end());
  }

  [[nodiscard]] bool is_kernels() const {
    return region_.directive.kind == ir::ComputeDirective::Kind::kernels;
  }

  [[nodiscard]] bool may_reduce(const Schedule& schedule, const Variable* variable) const {
    return is_kernels() ||
           (!schedule.directive.is_openmp && !region_.is_mapped(variable) &&
            region_.directive.data_default != ir::ComputeDirective::Default::none) ||
           is_reduced_inside(variable);
  }

  [[nodiscard]] bool is_reduced_inside(const Variable* variable) const {
    return ir::any_stmt(region_.body, [&](const Stmt& stmt) {
      return schedule_of(stmt) != nullptr && names(schedule_of(stmt)->directive.reductions, variable);
    });
  }

  void report_reduction(Location where, const Variable* variable, ReductionOp op) const {
    const std::string clause = fmt::format("reduction({}:{})", spelling(op), variable->name);
    context_.remark(where, "{} is inferred: '{}' is only accumulated", clause, variable->name);
    if (is_kernels()) return;
    context_.tolerate(
        Kind::inferred, where,
        fmt::format("'{}' is accumulated in this parallel loop with no clause, so accsh reduces it; "
                    "add '{}' to say so",
                    variable->name, clause));
  }

  const Context& context_;
  Region& region_;
};

}  // namespace

std::vector<ScalarUse> classify_scalars(const Region& region, const Stmt& stmt) {
  const ir::For& loop = *stmt.as<ir::For>();
  const ir::LoopDirective& directive = loop.schedule->directive;
  const Effects effects(loop);
  std::vector<ScalarUse> uses;
  for (Variable* variable : effects.assigned_outside()) {
    const auto is_named = [&](const ir::Section& section) { return section.variable == variable; };
    if (names(directive.reductions, variable) || std::ranges::any_of(directive.last_privates, is_named))
      continue;
    ScalarUse& use = uses.emplace_back(ScalarUse{variable});
    if (variable->storage == ir::Storage::global && globals_of_callees(loop.body).contains(variable))
      continue;

    if (variable->is_address_taken && !effects.takes_address(variable) &&
        Effects(region.body).takes_address(variable))
      continue;

    if (is_live_before(loop.body, variable, false)) {
      if (const MaybeOp op = Accumulation(variable).find(loop.body)) use = {variable, Role::accumulated, *op};
    } else if (!is_live_after(region.body, stmt, variable, region.outlives(variable))) {
      use.role = Role::temporary;
    } else if (!is_live_before(loop.body, variable, true) ||
               (effects.assignments(variable) == 1 && is_always_set(loop.body, variable, effects))) {
      use.role = Role::last_value;
    }
  }
  return uses;
}

MaybeOp accumulation(const Variable* variable, const Block& code) {
  return Accumulation(variable).find(code);
}

void infer_scalars(const Context& context, Region& region) {
  Inference(context, region).block(region.body, region.directive.reductions);
  move_invariants(region.body, context.arena());
}

std::string_view spelling(ReductionOp op) {
  constexpr std::array<std::string_view, 9> spellings{"+", "*", "max", "min", "&", "|", "^", "&&", "||"};
  return spellings.at(static_cast<std::size_t>(op));
}

}  // namespace accsh::plan
