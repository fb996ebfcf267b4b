#include "plan/openmp/team_loop.hpp"

#include <algorithm>

#include "plan/check_marks.hpp"
#include "plan/normalize/count_loops.hpp"
#include "plan/normalize/privatize.hpp"
#include "plan/openmp/team_copies.hpp"

namespace accsh::plan {
namespace {

/// Collapsed loops as one range of iterations, in which the innermost loop's are neighbours.
struct Space {
  std::vector<Variable*> counters;  ///< Each counts from 0. Outermost first.
  std::vector<Expr> counts;
  Block body;          ///< It begins by setting the indices from the counters.
  Block last_indices;  ///< Gives the indices the values that they have after the loops.
};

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

/// Collapsed loops that form no rectangle stay in the body, and only those around them are shared out.
Space space_of(Block nest, const ir::LoopDirective& directive, Emitter& out) {
  Space space;
  do {
    nest = add_level(std::move(nest.front()), directive.where, space, out);
  } while (space.counts.size() < directive.collapse && is_rectangular(space.body, nest));
  out.into(space.body).append(std::move(nest));
  return space;
}

/// Runs the iterations from `next` up to `end`, a row of the innermost loop at a time, and advances `next`.
void emit_chunk(Space space, Variable* next, const Expr& end, Emitter& out) {
  ir::Loop rows{.condition = less(ir::read(next), end)};
  Emitter row = out.into(rows.body);
  const Expr width = space.counts.back();
  const Expr column = row.keep(modulo(ir::read(next), width));
  const Expr length = row.keep(minimum(subtract(width, column), subtract(end, ir::read(next))));
  Expr outer = divide(ir::read(next), width);
  for (std::size_t level = space.counts.size() - 1; level-- > 0;) {
    outer = row.keep(outer);
    row.emit(ir::Assign{space.counters[level], modulo(outer, space.counts[level])});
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

/// Gives a test of whether this thread ran the last iteration. `next` holds the first one of each run.
Expr emit_chunks(const Context& context, const ir::TeamDirective& team, Space space, Variable* next,
                 Variable* begins_chunk, Emitter& out) {
  Expr count = i64(1);
  for (const Expr& each : space.counts) count = out.keep(multiply(count, each));
  const Expr chunking = i64(static_cast<std::int64_t>(team.chunking));
  const Expr chunk = team.chunk ? team.chunk : i64(0);
  Variable* round = out.variable(i64(0));

  ir::Loop chunks;
  const Expr first =
      out.into(chunks.test)
          .call(context.builtin(ir::team_call::next_chunk), {chunking, count, chunk, ir::read(round)});
  chunks.condition = less_equal(i64(0), first);
  Emitter body = out.into(chunks.body);
  body.emit(ir::Assign{round, add(ir::read(round), i64(1))});
  body.emit(ir::Assign{next, first});
  if (begins_chunk != nullptr) body.emit(ir::Assign{begins_chunk, i32(1)});
  const Expr end = body.call(context.builtin(ir::team_call::chunk_end), {chunking, count, chunk, first});
  emit_chunk(std::move(space), next, end, body);
  out.emit(std::move(chunks));
  return equal(ir::read(next), count);
}

}  // namespace

std::vector<Variable*> indices_of(const ir::Loop& loop) {
  std::vector<Variable*> indices;
  const ir::Loop* level = &loop;
  for (std::uint32_t left = loop.directive->collapse; left > 0; --left) {
    if (level == nullptr) {
      throw Fault(Kind::loop_form, loop.directive->where, "'collapse' needs {} more nested loop{} here", left,
                  left > 1 ? "s" : "");
    }
    const auto* step = level->step.empty() ? nullptr : level->step.back().as<ir::Assign>();
    if (step != nullptr) indices.push_back(step->variable);
    const auto inner =
        std::ranges::find_if(level->body, [](const Stmt& stmt) { return stmt.is<ir::Loop>(); });
    level = inner != level->body.end() ? inner->as<ir::Loop>() : nullptr;
  }
  return indices;
}

void emit_shared_loop(const Context& context, const ir::ComputeDirective& construct, Stmt loop,
                      Emitter& out) {
  ir::LoopDirective directive = *loop.as<ir::Loop>()->directive;
  const std::vector<Variable*> indices = indices_of(*loop.as<ir::Loop>());
  Block nest;
  nest.push_back(std::move(loop));
  const VariableSet locals = declared(nest);
  for (Variable* index : indices) {
    if (!locals.contains(index)) directive.privates.push_back(section_for(index, directive.where));
  }

  ThreadCopies copies(context, construct, directive, nest, out);
  Space space = space_of(std::move(nest), directive, out);
  Block after_last = std::move(space.last_indices);
  Variable* begins_chunk =
      context.options.is_for_check && construct.team->chunk ? out.variable(i32(0)) : nullptr;
  if (context.options.is_for_check) mark_team_loop_begin(directive.where, space.body, begins_chunk, out);
  Variable* next = out.variable(i64(-1));
  copies.note_assignments(space.body, ir::read(next), out);
  const Expr ran_last = emit_chunks(context, *construct.team, std::move(space), next, begins_chunk, out);
  if (context.options.is_for_check) mark_loop_end(out);
  if (!copies.last_values().empty()) {
    out.into(after_last).append(copies.last_values());
    out.emit(ir::If{ran_last, std::move(after_last), {}});
  }
  copies.emit_conditional_values(out);
  copies.emit_reductions(out);
}

}  // namespace accsh::plan
