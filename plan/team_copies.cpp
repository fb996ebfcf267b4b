#include "plan/team_copies.hpp"

#include <algorithm>

#include "plan/privatize.hpp"

namespace accsh::plan {

ThreadCopies::ThreadCopies(const Context& context, const ir::ComputeDirective& construct,
                           const ir::LoopDirective& loop, Block& users, Emitter& out)
    : context_(context) {
  VariableSet reduced;
  for (const auto* reductions : {&construct.reductions, &loop.reductions}) {
    for (const ir::Reduction& reduction : *reductions) {
      if (reduced.insert(reduction.section.variable).second)
        partials_.push_back(begin_partial(reduction, users, false, out));
    }
  }

  VariableSet copied = std::move(reduced);
  bool is_one_both = false;
  for (const auto* sections :
       {&construct.first_privates, &loop.last_privates, &construct.privates, &loop.privates}) {
    for (const ir::Section& section : *sections) {
      if (!copied.insert(section.variable).second) continue;
      const bool is_first = sections == &construct.first_privates;
      const bool is_last =
          std::ranges::count(loop.last_privates, section.variable, &ir::Section::variable) != 0;
      copy(section, is_first, is_last, users, out);
      is_one_both = is_one_both || (is_first && is_last);
    }
  }
  // No thread may write the last value before all have read the first.
  if (is_one_both) out.call(context.builtin(ir::team_call::barrier), {});
}

void ThreadCopies::copy(const ir::Section& section, bool is_first, bool is_last, Block& users, Emitter& out) {
  Emitter at_end = out.into(last_values_);
  if (is_plain_scalar(section)) {
    Variable* own = private_scalar(section.variable, users, out);
    if (is_first) out.emit(ir::Assign{own, ir::read(section.variable)});
    if (is_last) at_end.emit(ir::Assign{section.variable, ir::read(own)});
    return;
  }
  if (is_table_of_rows(section) && !is_last) return private_rows(section, is_first, users, out);
  const Extent extent = extent_of(section);
  const Expr own = ir::address(private_array(section, extent, users, out));
  const Expr original = ir::offset(extent.origin, extent.start);
  const ir::Access access{.site = out.arena().add(section.site)};
  if (is_first) out.emit(ir::Copy{own, original, extent.size, access, access});
  if (is_last) at_end.emit(ir::Copy{original, own, extent.size, access, access});
}

void ThreadCopies::emit_reductions(Emitter& out) const {
  if (partials_.empty()) return;
  out.call(context_.builtin(ir::team_call::await_turn), {});
  for (const Partial& partial : partials_) finish_partial(partial, {}, out);
  out.call(context_.builtin(ir::team_call::pass_turn), {});
}

}  // namespace accsh::plan
