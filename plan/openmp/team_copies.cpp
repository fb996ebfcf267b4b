#include "plan/openmp/team_copies.hpp"

#include <algorithm>

#include "plan/normalize/privatize.hpp"

namespace accsh::plan {

ThreadCopies::ThreadCopies(const Context& context, const ir::ComputeDirective& construct,
                           const ir::LoopDirective& loop, Block& users, Emitter& out,
                           const Snapshots* of_task)
    : context_(context), snapshots_(of_task) {
  VariableSet reduced;
  PartialUsers accumulating(users);
  for (const auto* reductions : {&construct.reductions, &loop.reductions}) {
    for (const ir::Reduction& reduction : *reductions) {
      if (reduced.insert(reduction.section.variable).second)
        partials_.push_back(begin_partial(reduction, accumulating, false, out));
    }
  }

  accumulating.finish();

  VariableSet copied = std::move(reduced);
  bool is_one_both = false;
  for (const auto* sections :
       {&construct.first_privates, &loop.last_privates, &construct.privates, &loop.privates}) {
    for (const ir::Section& section : *sections) {
      if (!copied.insert(section.variable).second) continue;
      const bool is_first = sections == &construct.first_privates;
      const auto last = std::ranges::find(loop.last_privates, section.variable, &ir::Section::variable);
      const bool is_last = last != loop.last_privates.end();
      copy(is_last ? *last : section, is_first, is_last, users, out);
      is_one_both = is_one_both || (is_first && is_last);
    }
  }
  // No thread may write the last value before all have read the first.
  if (is_one_both && snapshots_ == nullptr) out.call(context.builtin(ir::team_call::barrier), {});
}

void ThreadCopies::copy(const ir::Section& section, bool is_first, bool is_last, Block& users, Emitter& out) {
  Emitter at_end = out.into(last_values_);
  const Expr snapshot = is_first && snapshots_ != nullptr ? snapshots_->at(section.variable) : nullptr;
  if (is_plain_scalar(section)) {
    Variable* own = private_scalar(section.variable, users, out);
    if (is_first) out.emit(ir::Assign{own, snapshot ? snapshot : ir::read(section.variable)});
    if (section.is_conditional) return conditionals_.push_back({section.variable, own});
    if (is_last) at_end.emit(ir::Assign{section.variable, ir::read(own)});
    return;
  }
  if (is_table_of_rows(section) && !is_last) return private_rows(section, is_first, users, out);
  const Extent extent = extent_of(section);
  const Expr own = ir::address(private_array(section, extent, users, out));
  const Expr original = ir::offset(extent.origin, extent.start);
  const ir::Access access{.site = out.arena().add(section.site)};
  if (is_first) out.emit(ir::Copy{own, snapshot ? snapshot : original, extent.size, access, access});
  if (is_last) at_end.emit(ir::Copy{original, own, extent.size, access, access});
}

void ThreadCopies::note_assignments(Block& body, const Expr& iteration, Emitter& out) {
  for (Conditional& each : conditionals_) {
    each.set_at = out.variable(i64(-1));
    expand(body, out.arena(), [&](Stmt& stmt, Emitter& at) {
      ir::for_each_target(std::as_const(stmt), [&](const Variable* target) {
        if (target == each.own) at.emit(ir::Assign{each.set_at, iteration});
      });
      at.append(std::move(stmt));
    });
  }
}

void ThreadCopies::emit_conditional_values(Emitter& out) const {
  namespace team_call = ir::team_call;
  const auto call = [&](std::string_view name) { return out.call(context_.builtin(name), {}); };
  for (const auto& [original, own, set_at] : conditionals_) {
    // One thread's cell has the latest iteration so far.
    Variable* cell = out.variable(i64(-1));
    ir::If offers{call(team_call::single)};
    out.into(offers.then).call(context_.builtin(team_call::offer), {ir::address(cell)});
    out.emit(std::move(offers));
    call(team_call::barrier);
    const Expr latest = call(team_call::offered);
    const ir::Access access = ir::trusted(Scalar::i64);
    call(team_call::await_turn);
    out.emit(ir::If{less(ir::load(Scalar::i64, latest, access), ir::read(set_at)),
                    {{ir::Store{latest, ir::read(set_at), access}, out.where()},
                     {ir::Assign{original, ir::read(own)}, out.where()}},
                    {}});
    call(team_call::pass_turn);
    call(team_call::barrier);
  }
}

void ThreadCopies::emit_reductions(Emitter& out) const {
  if (partials_.empty()) return;
  namespace calls = ir::team_call;
  const bool is_task = snapshots_ != nullptr;
  const std::vector<Expr> lock(is_task ? 1 : 0, critical_named(ir::TeamDirective::reductions_lock));
  out.call(context_.builtin(is_task ? calls::enter_critical : calls::await_turn), lock);
  for (const Partial& partial : partials_) finish_partial(partial, {}, out);
  out.call(context_.builtin(is_task ? calls::leave_critical : calls::pass_turn), lock);
}

}  // namespace accsh::plan
