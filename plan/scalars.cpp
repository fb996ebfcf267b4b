#include "plan/scalars.hpp"

#include <algorithm>

#include "plan/calls.hpp"
#include "plan/effects.hpp"
#include "plan/privatize.hpp"
#include "plan/updates.hpp"

namespace accsh::plan {
namespace {

using ir::ReductionOp;
using Role = ScalarUse::Role;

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

/// Whether the variable is only ever set to one constant, so that it does not matter by which iteration.
bool is_flag(const Block& body, const Variable* variable) {
  Expr raised;
  return !ir::any_stmt(body, [&](const Stmt& stmt) {
    bool is_set = false;
    ir::for_each_target(stmt, [&](const Variable* target) { is_set |= target == variable; });
    if (!is_set) return false;
    const auto* assign = stmt.as<ir::Assign>();
    if (assign == nullptr || assign->value->op != Op::constant) return true;
    raised = raised ? raised : assign->value;
    return !ir::same(raised, assign->value);
  });
}

bool is_arithmetic(ReductionOp op) {
  return op == ReductionOp::add || op == ReductionOp::multiply || op == ReductionOp::maximum ||
         op == ReductionOp::minimum;
}

/// Many operators do the same to a truth value: `found |= x` may well be reduced by `+`. But a partial
/// minimum begins as true, and a signed maximum as no truth value.
bool may_stand_for(ReductionOp stated, ReductionOp used, Scalar type) {
  if (stated == ReductionOp::minimum) return used == ReductionOp::bit_and || used == ReductionOp::all;
  if (stated == ReductionOp::maximum && is_signed(type)) return false;
  return !is_arithmetic(stated) || !is_arithmetic(used);
}

bool is_kernels(const Region& region) { return region.directive.kind == ir::ComputeDirective::Kind::kernels; }

/// Whether a reduction may be inferred. One that any clause of the region asks for always may.
bool may_reduce(const Region& region, const Schedule& schedule, const Variable* variable) {
  const auto reduces = [&](const Stmt& stmt) {
    return schedule_of(stmt) != nullptr && names(schedule_of(stmt)->directive.reductions, variable);
  };
  return is_kernels(region) ||
         (!schedule.directive.is_openmp && !region.is_mapped(variable) &&
          region.directive.data_default != ir::ComputeDirective::Default::none) ||
         names(region.directive.reductions, variable) || ir::any_stmt(region.body, reduces);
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

/// Whether the host goes on to read a scalar of which, unasked, the region has only a copy.
bool is_lost(const Region& region, Variable* variable) {
  const auto is_named = [&](const ir::Section& section) { return section.variable == variable; };
  return !region.outlives(variable) && region.named.contains(variable) && region.is_live_after(variable) &&
         std::ranges::none_of(region.directive.first_privates, is_named);
}

/// Whether a loop counts with the variable, names it in a clause, or is parallel and carries its value.
bool is_settled_by_loop(const Region& region, Variable* variable) {
  return ir::any_stmt(region.body, [&](const Stmt& stmt) {
    const Schedule* schedule = schedule_of(stmt);
    if (schedule == nullptr) return false;
    return schedule->index == variable->name || names(schedule->directive.reductions, variable) ||
           std::ranges::count(schedule->directive.last_privates, variable, &ir::Section::variable) != 0 ||
           (is_parallel_loop(stmt) && is_live_before(stmt.as<ir::For>()->body, variable, false));
  });
}

/// A scalar that the region sets or accumulates, and makes no other use of, can only be meant for the host.
void warn_of_lost_results(const Context& context, const Region& region) {
  const Effects effects(region.body);
  const Reads reads(region.body);
  for (Variable* variable : effects.assigned_outside()) {
    const bool is_read = reads.of(variable) != 0 || effects.takes_address(variable) ||
                         globals_of_callees(region.body).contains(variable);
    if ((is_read && !accumulation(variable, region.body)) || names(region.directive.reductions, variable) ||
        is_settled_by_loop(region, variable) || !is_lost(region, variable)) {
      continue;
    }
    context.diagnostics.warning(Kind::inferred, region.where,
                                "what this region makes of '{}' is lost, as it is firstprivate; name it in "
                                "'reduction' or '{}'",
                                variable->name, region.directive.is_openmp ? "map" : "copy");
  }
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
      warn_of_other_operators(loop);
      inherit(loop, outer);
      const std::vector<ScalarUse> uses = classify_scalars(region_, stmt);
      if (!must_keep_order(loop, uses)) settle(stmt, uses);
      block(loop.body, loop.schedule->directive.reductions);
    }
  }

 private:
  void warn_of_other_operators(const ir::For& loop) const {
    for (const auto& [stated, section] : loop.schedule->directive.reductions) {
      if (!is_plain_scalar(section)) continue;
      const auto used = accumulation(section.variable, loop.body);
      if (!used || used == stated || may_stand_for(stated, *used, section.variable->scalar)) continue;
      context_.diagnostics.warning(
          Kind::reduction, section.site.where,
          "'{0}' is reduced by '{1}', but the loop accumulates it by '{2}'; write 'reduction({2}:{0})'",
          section.site.name, spelling(stated), spelling(*used));
    }
  }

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
      return use.role == Role::carried && !is_flag(loop.body, use.variable);
    });
    if (!is_kernels(region_) || carried == uses.end()) return false;
    loop.schedule->directive.mode = Mode::sequential;
    context_.remark(loop.schedule->directive.where,
                    "loop over '{}' runs in order: '{}' carries a value through it or past it",
                    loop.schedule->index, carried->variable->name);
    return true;
  }

  /// A value that passes from one iteration to the next, in a copy that the host never sees, is no result.
  void warn_if_lost(const ir::For& loop, Variable* variable) const {
    if (!is_live_before(loop.body, variable, false) || !is_lost(region_, variable)) return;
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
      } else if (role == Role::accumulated) {
        schedule.directive.reductions.push_back({op, section_for(variable, where)});
        report_reduction(where, variable, op);
      } else {
        warn_if_lost(loop, variable);
        schedule.carried.push_back(variable);
      }
    }
    loop.body.insert(loop.body.begin(), declarations.begin(), declarations.end());
  }

  void report_reduction(Location where, const Variable* variable, ReductionOp op) const {
    const std::string clause = fmt::format("reduction({}:{})", spelling(op), variable->name);
    context_.remark(where, "{} is inferred: '{}' is only accumulated", clause, variable->name);
    if (is_kernels(region_)) return;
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
      const auto op = accumulation(variable, loop.body);
      if (op && may_reduce(region, *loop.schedule, variable)) use = {variable, Role::accumulated, *op};
    } else if (!is_live_after(region.body, stmt, variable, region.outlives(variable))) {
      use.role = Role::temporary;
    } else if (!is_live_before(loop.body, variable, true) ||
               (effects.assignments(variable) == 1 && is_always_set(loop.body, variable, effects))) {
      use.role = Role::last_value;
    }
  }
  return uses;
}

void infer_scalars(const Context& context, Region& region) {
  warn_of_lost_results(context, region);
  Inference(context, region).block(region.body, region.directive.reductions);
  move_invariants(region.body, context.arena());
}

}  // namespace accsh::plan
