#include "plan/openmp/outlined.hpp"

#include "analysis/dataflow.hpp"
#include "analysis/mod_ref.hpp"
#include "plan/nan_traps.hpp"
#include "plan/normalize/privatize.hpp"
#include "plan/openmp/iteration_space.hpp"
#include "plan/openmp/thread_locals.hpp"

namespace accsh::plan {

void privatize_simd_loops(Block& body, ir::Arena& arena) {
  const VariableSet locals = declared(body);
  // An index that the threads share gets its last value only if one of them goes on to read it.
  VariableSet outlasting;
  const Dataflow dataflow(body);
  ir::walk(body, [&](const Stmt& stmt) {
    const auto* loop = stmt.as<ir::Loop>();
    if (loop == nullptr || !loop->directive || !loop->directive->keeps_index) return;
    for (Variable* index : indices_of(*loop)) {
      if (dataflow.is_live_after(stmt, index, false)) outlasting.insert(index);
    }
  });
  expand(body, arena, [&](Stmt& stmt, Emitter& out) {
    const auto* loop = stmt.as<ir::Loop>();
    if (loop == nullptr || !loop->directive || !loop->directive->is_openmp)
      return out.append(std::move(stmt));
    const std::vector<ir::Section> sections = loop->directive->privates;
    std::vector<Variable*> indices;
    for (Variable* index : indices_of(*loop)) {
      if (!locals.contains(index) && !names(loop->directive->last_privates, index) && !names(sections, index))
        indices.push_back(index);
    }
    Block own, after;
    own.push_back(std::move(stmt));
    privatize(own, sections, arena);
    for (Variable* index : indices) {
      Variable* copy = private_scalar(index, own, out);
      if (outlasting.contains(index)) out.into(after).emit(ir::Assign{index, ir::read(copy)});
    }
    out.append(std::move(own));
    out.append(std::move(after));
  });
}

/// A scalar that nothing can change while the function runs is passed by value, and all else by address. A
/// global needs no passing, unless a construct further out may yet put a copy in its place.
void emit_outlined(const Context& context, const TeamSetting& setting, Block body, std::string_view builtin,
                   std::vector<Expr> leading, bool is_task, Emitter& out) {
  ir::Arena& arena = context.arena();
  privatize_simd_loops(body, arena);
  if (context.options.traps_nan) add_nan_traps(body, context.builtin(ir::trap_nan_call), arena);
  ir::Function& function = *arena.add(ir::Function{.name = setting.function,
                                                   .where = out.where(),
                                                   .is_defined = true,
                                                   .is_outlined = true,
                                                   .body = std::move(body),
                                                   .label_count = setting.label_count});
  context.descriptions.outlined.push_back(context.program.add(&function));
  std::vector<Expr> arguments = std::move(leading);
  arguments.insert(arguments.begin(), i64(function.index));

  Block afterwards;
  const ModRef effects(function.body);
  VariableMap by_value;
  for (Variable* variable : mentioned(function.body)) {
    if (effects.declares(variable) || variable->is_thread_local ||
        (variable->storage == ir::Storage::global && !setting.in_team))
      continue;
    if (!variable->in_memory() && effects.assignments(variable) == 0 &&
        (!is_task || variable->name.empty())) {
      by_value[variable] = function.parameters.emplace_back(local_like(*variable, arena));
      arguments.push_back(ir::read(variable));
    } else {
      Variable* pointer = function.parameters.emplace_back(arena.temporary(Scalar::ptr, variable->name));
      move_to_memory(function.body, {{variable, ir::read(pointer)}}, arena, is_task);
      // A register of the function stays one: outside any team, nothing could tell it from a copy.
      Variable* home = variable;
      if (!variable->in_memory() && !setting.in_team && !is_task) {
        out.emit(ir::Declare{home = local_like(*variable, arena)});
        out.emit(ir::Assign{home, ir::read(variable)});
        out.into(afterwards).emit(ir::Assign{variable, ir::read(home)});
      }
      arguments.push_back(ir::address(home));
    }
    function.signature.parameters.push_back(arguments.back()->type);
  }
  rename(function.body, by_value);
  use_own_copies(context, function.body);
  out.call(context.builtin(builtin), std::move(arguments));
  out.append(std::move(afterwards));
}

}  // namespace accsh::plan
