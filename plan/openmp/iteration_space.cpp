#include "plan/openmp/iteration_space.hpp"

#include <algorithm>

#include "analysis/mod_ref.hpp"
#include "ir/cycles.hpp"
#include "plan/normalize/count_loops.hpp"
#include "plan/normalize/privatize.hpp"

namespace accsh::plan {
namespace {

/// Whether `rest` is only a loop that has the same iterations whatever `indices` sets.
bool is_rectangular(const Block& indices, const Block& rest) {
  if (rest.size() != 1 || !rest.front().is<ir::Loop>()) return false;
  Stmt header = rest.front();
  header.as<ir::Loop>()->body.clear();
  return std::ranges::none_of(declared(indices),
                              [&](const Variable* index) { return mentions(header, index); });
}

/// Adds a loop to the space, emits what computes its count, and gives the rest of its body.
Block add_level(Stmt loop, Location directive, Space& space, Emitter& out) {
  const auto found = recognise(loop, {}, true);
  if (const auto* irregularity = std::get_if<Irregularity>(&found)) {
    throw Fault(Kind::loop_form, irregularity->where, "this loop cannot be shared among threads: {}",
                irregularity->reason)
        .note(directive, "the loop's directive is here");
  }
  Block made;
  Emitter counted = out.into(made);
  emit_counted(std::move(*loop.as<ir::Loop>()), std::get<CountedLoop>(found), {}, true, counted);
  const auto place = std::prev(made.end(), 2);
  ir::For level = std::move(*place->as<ir::For>());
  space.last_indices.push_back(std::move(made.back()));
  made.erase(place, made.end());
  out.append(std::move(made));

  space.counters.push_back(level.counter);
  space.counts.push_back(level.end);
  const auto rest = std::next(level.body.begin(), 2);
  space.body.insert(space.body.end(), level.body.begin(), rest);
  level.body.erase(level.body.begin(), rest);
  return std::move(level.body);
}

}  // namespace

Space space_of(Block nest, const ir::LoopDirective& directive, Emitter& out) {
  Space space;
  do {
    nest = add_level(std::move(nest.front()), directive.where, space, out);
  } while (space.counts.size() < directive.collapse && is_rectangular(space.body, nest));
  out.into(space.body).append(std::move(nest));
  return space;
}

void emit_chunk(Space space, Variable* next, const Expr& end, Emitter& out) {
  ir::Loop rows{.condition = less(ir::read(next), end)};
  Emitter row = out.into(rows.body);
  const Expr width = space.counts.back();
  const Expr column = row.keep(modulo(ir::read(next), width));
  const Expr length = row.keep(minimum(subtract(width, column), subtract(end, ir::read(next))));
  Expr outer = divide(ir::read(next), width);
  for (std::size_t level = space.counts.size() - 1; level-- > 0;) {
    outer = row.keep(outer);
    // The loop's own counter lies outside a task, which would share it.
    rename(space.body, {{space.counters[level], row.variable(modulo(outer, space.counts[level]))}});
    outer = divide(outer, space.counts[level]);
  }
  row.repeat(length, [&](Emitter& iteration, const Expr& step) {
    ir::rewrite(space.body, [&](const Expr& node) {
      return is_read_of(node, space.counters.back()) ? add(column, step) : nullptr;
    });
    iteration.append(std::move(space.body));
  });
  row.emit(ir::Assign{next, add(ir::read(next), length)});
  out.emit(std::move(rows));
}

Expr count_iterations(const Space& space, Emitter& out) {
  Expr count = i64(1);
  for (const Expr& each : space.counts) count = out.keep(multiply(count, each));
  return count;
}

std::vector<Variable*> indices_of(const ir::Loop& loop) {
  std::vector<Variable*> indices;
  const ir::Loop* level = &loop;
  for (std::uint32_t left = loop.directive->collapse; left > 0; --left) {
    if (level == nullptr) {
      throw Fault(Kind::loop_form, loop.directive->where, "'collapse' needs {} more nested loop{} here", left,
                  left > 1 ? "s" : "");
    }
    if (Variable* index = ir::stepped_variable(*level)) indices.push_back(index);
    const auto inner =
        std::ranges::find_if(level->body, [](const Stmt& stmt) { return stmt.is<ir::Loop>(); });
    level = inner != level->body.end() ? inner->as<ir::Loop>() : nullptr;
  }
  return indices;
}

ir::LoopDirective with_private_indices(const Stmt& loop) {
  ir::LoopDirective directive = *loop.as<ir::Loop>()->directive;
  const ModRef effects(loop);
  for (Variable* index : indices_of(*loop.as<ir::Loop>())) {
    if (!effects.declares(index)) directive.privates.push_back(section_for(index, directive.where));
  }
  return directive;
}

}  // namespace accsh::plan
