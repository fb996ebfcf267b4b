#include "plan/parallelize/scalars.hpp"

#include <algorithm>
#include <ranges>

#include "analysis/mod_ref.hpp"
#include "analysis/updates.hpp"
#include "plan/normalize/privatize.hpp"

namespace accsh::plan {
namespace {

using ir::ReductionOp;
using Role = ScalarUse::Role;

bool is_assignment_to(const Stmt& stmt, const Variable* variable) {
  bool is_set = false;
  if (!stmt.is<ir::For>())
    ir::for_each_target(stmt, [&](const Variable* target) { is_set |= target == variable; });
  return is_set;
}

/// Whether all iterations of a loop set the variable, or else none does, as its inner loops are empty.
bool is_always_set(const Block& body, const Variable* variable, const ModRef& loop) {
  return Dataflow(body).always_passes([&](const Stmt& stmt) {
    const auto* inner = stmt.as<ir::For>();
    if (inner == nullptr) return is_assignment_to(stmt, variable);
    return !inner->test && loop.is_invariant(inner->end) && mentions(stmt, variable) &&
           is_always_set(inner->body, variable, loop);
  });
}

/// `x = x && y` makes a truth value of `x`, and `x = fmax(x, y)` may round it. A reduction cannot
/// tell whether such an update ever ran, so the variable must begin with a value that it leaves as it is.
Expr condition_on_start(const RegionAnalyses& analyses, const Stmt& loop, Variable* variable,
                        const Accumulation& updates) {
  const bool is_logical = (updates.op == ReductionOp::all || updates.op == ReductionOp::any) &&
                          (variable->type == nullptr || variable->type->kind != ir::TypeKind::boolean);
  if (!is_logical && updates.rounded_to == Scalar::none) return nullptr;
  const Stmt* definition = analyses.dataflow().definition_at(loop, variable);
  const Expr known = definition != nullptr ? definition->as<ir::Assign>()->value : nullptr;
  const Expr value = known && known->op == Op::constant ? known : ir::read(variable);
  const Expr holds =
      equal(value,
            ir::convert(value->type, is_logical ? ir::truth(value) : ir::convert(updates.rounded_to, value)));
  return ir::constant_of(holds) == 1 ? nullptr : holds;
}

/// Whether the variable is only ever set to one constant, so that it does not matter by which iteration.
bool is_flag(const Block& body, const Variable* variable) {
  Expr raised;
  return !ir::any_stmt(body, [&](const Stmt& stmt) {
    if (!is_assignment_to(stmt, variable)) return false;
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
  const auto reduces = [&](const Stmt& stmt) { return names(reductions_of(stmt), variable); };
  return is_kernels(region) ||
         (!schedule.directive.is_openmp && !region.is_mapped(variable) &&
          region.directive.data_default != ir::ComputeDirective::Default::none) ||
         names(region.directive.reductions, variable) || ir::any_stmt(region.body, reduces);
}

/// An emitter for what is to run at the end of each iteration, after a `continue` too.
Emitter at_end_of(Block& body, std::uint32_t& label_count, const Emitter& beside) {
  Emitter out = beside.into(body);
  if (has_exit(body)) {
    const std::uint32_t end = label_count++;
    edit_exits(body, [&](Stmt& exit) { exit.node = ir::Goto{end}; });
    out.emit(ir::Label{end});
  }
  return out;
}

/// A partial result is each thread's own, and so must be a register. Where an iteration takes the address of
/// the variable, it works on a copy.
void keep_partials_in_registers(ir::For& loop, std::uint32_t& label_count, ir::Arena& arena) {
  if (loop.schedule->directive.reductions.empty()) return;
  const ModRef before(loop);
  for (const ir::Reduction& reduction : loop.schedule->directive.reductions) {
    Variable* variable = reduction.section.variable;
    if (!is_plain_scalar(reduction.section) || !before.takes_address(variable)) continue;
    Block start;
    Emitter out(arena, start, loop.schedule->directive.where);
    Variable* copy = private_scalar(variable, loop.body, out);
    out.emit(ir::Assign{copy, ir::read(variable)});
    at_end_of(loop.body, label_count, out).emit(ir::Assign{variable, ir::read(copy)});
    loop.body.insert(loop.body.begin(), start.begin(), start.end());
  }
}

/// Makes the iteration that would be last hand its value on.
void keep_last_value(ir::For& loop, Variable* variable, std::uint32_t& label_count, Emitter& declarations) {
  const bool may_stay = Dataflow(loop.body).is_live_at_entry(variable, true);
  Variable* own = private_scalar(variable, loop.body, declarations);
  if (may_stay) declarations.emit(ir::Assign{own, ir::read(variable)});
  Emitter out = at_end_of(loop.body, label_count, declarations);
  const ir::Assign hand_on{variable, ir::read(own)};
  out.emit(ir::If{equal(add(ir::read(loop.counter), i64(1)), loop.end), {{hand_on, out.where()}}, {}});
  loop.schedule->carried.push_back(variable);
}

/// Whether the host goes on to read a scalar of which, unasked, the region has only a copy.
bool is_lost(const Region& region, Variable* variable) {
  return !region.outlives(variable) && region.named.contains(variable) && region.is_live_after(variable) &&
         !names(region.directive.first_privates, variable);
}

/// Whether a loop counts with the variable, names it in a clause, or is parallel and carries its value.
bool is_settled_by_loop(const Region& region, Variable* variable) {
  return ir::any_stmt(region.body, [&](const Stmt& stmt) {
    const Schedule* schedule = schedule_of(stmt);
    if (names(reductions_of(stmt), variable)) return true;
    if (schedule == nullptr) return false;
    return schedule->index == variable->name || names(schedule->directive.last_privates, variable) ||
           (is_parallel_loop(stmt) && Dataflow(stmt.as<ir::For>()->body).is_read_first(variable));
  });
}

/// A scalar that the region sets or accumulates, and makes no other use of, can only be meant for the host.
void warn_of_lost_results(const Context& context, const Region& region) {
  const ModRef effects(region.body);
  const ReadCounts reads(region.body);
  const VariableList in_callees = effects.globals_of_callees();
  for (Variable* variable : effects.assigned_outside()) {
    const bool is_read =
        reads.of(variable) != 0 || effects.takes_address(variable) || in_callees.contains(variable);
    if (!is_lost(region, variable) || (is_read && !accumulation(variable, region.body)) ||
        names(region.directive.reductions, variable) || is_settled_by_loop(region, variable)) {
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
      const std::vector<ScalarUse> uses = classify_scalars(RegionAnalyses(region_), stmt);
      if (!must_keep_order(loop, uses)) settle(stmt, uses);
      block(loop.body, loop.schedule->directive.reductions);
      keep_partials_in_registers(loop, region_.label_count, context_.arena());
    }
  }

 private:
  void warn_of_other_operators(const ir::For& loop) const {
    // A warning is no reason to take quadratic time over a long list.
    constexpr std::size_t most_examined = 64;
    for (const auto& [stated, section, from_nan] :
         loop.schedule->directive.reductions | std::views::take(most_examined)) {
      if (!is_plain_scalar(section)) continue;
      const auto used = accumulation(section.variable, loop.body);
      if (!used || used->op == stated || may_stand_for(stated, used->op, section.variable->scalar)) continue;
      context_.diagnostics.warning(
          Kind::reduction, section.site.where,
          "'{0}' is reduced by '{1}', but the loop accumulates it by '{2}'; write 'reduction({2}:{0})'",
          section.site.name, spelling(stated), spelling(used->op));
    }
  }

  /// A loop that works on what a construct around it reduces takes part in that reduction.
  static void inherit(ir::For& loop, const std::vector<ir::Reduction>& outer) {
    std::vector<ir::Reduction>& own = loop.schedule->directive.reductions;
    const ModRef effects(loop);
    for (const ir::Reduction& reduction : outer) {
      Variable* variable = reduction.section.variable;
      const bool takes_part = is_plain_scalar(reduction.section)
                                  ? effects.assignments(variable) != 0 || effects.takes_address(variable)
                                  : mentioned(loop.body).contains(variable);
      if (takes_part && !names(own, variable)) own.push_back(reduction);
    }
  }

  /// Under `kernels` a scalar has its sequential value even where `independent` forgot about it.
  bool must_keep_order(ir::For& loop, const std::vector<ScalarUse>& uses) const {
    const auto carried = std::ranges::find_if(uses, [&](const ScalarUse& use) {
      if (use.role == Role::accumulated)
        return !loop.schedule->is_proved && (use.condition || use.accumulation.depends_on_nan);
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
    if (!is_lost(region_, variable) || !Dataflow(loop.body).is_read_first(variable)) return;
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
    for (const auto& [variable, role, accumulated, condition] : uses) {
      if (context_.options.is_for_check && schedule.directive.is_of_threads && !variable->name.empty()) {
        schedule.carried.push_back(variable);
      } else if (role == Role::temporary) {
        private_scalar(variable, loop.body, out);
        if (!variable->name.empty())
          context_.remark(where, "'{}' is private: it is set before it is read", variable->name);
      } else if (role == Role::last_value) {
        keep_last_value(loop, variable, region_.label_count, out);
        context_.remark(where, "'{}' is private, and keeps the value of the last iteration", variable->name);
      } else if (role == Role::accumulated) {
        schedule.directive.reductions.push_back(
            {accumulated.op, section_for(variable, where), accumulated.from_nan});
        report_reduction(schedule, variable, accumulated.op);
      } else {
        warn_if_lost(loop, variable);
        schedule.carried.push_back(variable);
      }
    }
    loop.body.insert(loop.body.begin(), declarations.begin(), declarations.end());
  }

  void report_reduction(const Schedule& schedule, const Variable* variable, ReductionOp op) const {
    const Location where = schedule.directive.where;
    const std::string clause = fmt::format("reduction({}:{})", spelling(op), variable->name);
    context_.remark(where, "{} is inferred: '{}' is only accumulated", clause, variable->name);
    if (is_kernels(region_) || !schedule.is_marked) return;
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

std::vector<ScalarUse> classify_scalars(const RegionAnalyses& analyses, const Stmt& stmt) {
  const ir::For& loop = *stmt.as<ir::For>();
  const ir::LoopDirective& directive = loop.schedule->directive;
  std::vector<Variable*> assigned = ModRef(loop).assigned_outside();
  std::erase_if(assigned, [&](const Variable* each) {
    return names(directive.reductions, each) || names(directive.last_privates, each);
  });
  if (assigned.empty()) return {};

  const ModRef mod_ref(loop, &analyses.points_to());
  const Dataflow body(loop.body);
  const VariableList in_callees = mod_ref.globals_of_callees();
  // The dependence analysis tests that no pointer reaches them. A promise says nothing of the kind, but a
  // program that keeps it has no pointer to them other than those that the region makes.
  const bool is_tested = directive.mode == Mode::automatic || loop.schedule->is_proved;
  std::vector<ScalarUse> uses;
  for (Variable* variable : assigned) {
    ScalarUse& use = uses.emplace_back(ScalarUse{variable});
    const bool has_alias = !is_tested && variable->is_address_taken && !mod_ref.takes_address(variable) &&
                           ModRef(analyses.region.body).takes_address(variable) &&
                           (mod_ref.may_read_indirectly(variable) || mod_ref.may_write_indirectly(variable));
    if (has_alias || in_callees.contains(variable)) continue;
    if (body.is_read_first(variable)) {
      const auto found = accumulation(variable, loop.body);
      if (found && may_reduce(analyses.region, *loop.schedule, variable))
        use = {variable, Role::accumulated, *found, condition_on_start(analyses, stmt, variable, *found)};
    } else if (!analyses.is_read_after(stmt, variable)) {
      use.role = Role::temporary;
    } else if (!body.may_keep(variable) ||
               (mod_ref.assignments(variable) == 1 && is_always_set(loop.body, variable, mod_ref))) {
      use.role = Role::last_value;
    }
  }
  return uses;
}

void infer_scalars(const Context& context, Region& region) {
  warn_of_lost_results(context, region);
  Inference(context, region).block(region.body, region.directive.reductions);
}

}  // namespace accsh::plan
