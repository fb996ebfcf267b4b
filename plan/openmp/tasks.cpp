#include "plan/openmp/tasks.hpp"

#include <algorithm>

#include "plan/normalize/privatize.hpp"
#include "plan/openmp/iteration_space.hpp"
#include "plan/openmp/outlined.hpp"
#include "plan/openmp/team_copies.hpp"

namespace accsh::plan {
namespace {

class TaskMaker {
 public:
  TaskMaker(const Context& context, const ir::ComputeDirective& directive, const TeamSetting& setting)
      : context_(context), directive_(directive), setting_(setting) {}

  /// `is_last` is null, or says whether this task gives the `lastprivate` variables their values.
  void emit_task(const ir::LoopDirective& loop, Block body, const Expr& is_last, Emitter& out) const {
    Block code, ending;
    Emitter inside = out.into(code);
    const Snapshots snapshots = take_snapshots(out, out.into(ending));
    const ThreadCopies copies(context_, directive_, loop, body, inside, &snapshots);
    inside.append(std::move(body));
    if (is_last) inside.emit(ir::If{is_last, copies.last_values(), {}});
    copies.emit_reductions(inside);
    inside.append(std::move(ending));
    const Expr& is_final = directive_.team->is_final;
    emit_outlined(context_, setting_, std::move(code), ir::task_call::spawn,
                  {directive_.condition ? directive_.condition : i32(1), is_final ? is_final : i32(0)}, true,
                  out);
  }

  void emit_loop(Stmt nest, Emitter& out) const {
    const ir::LoopDirective loop = with_private_indices(nest);
    if (std::ranges::any_of(loop.last_privates, &ir::Section::is_conditional))
      throw Fault(Kind::unsupported, loop.where,
                  "'taskloop' does not take 'lastprivate(conditional:)'; use 'parallel for'");
    Space space = space_of({std::move(nest)}, loop, out);
    const Expr count = count_iterations(space, out);
    const ir::TeamDirective& team = *directive_.team;
    const Expr grain = team.chunk ? out.keep(maximum(team.chunk, i64(1))) : nullptr;
    const bool is_exact = grain && team.is_strict;
    const Expr tasks = out.keep(minimum(count, maximum(i64(1), wanted_tasks(count, grain, out))));
    out.repeat(tasks, [&](Emitter& each, const Expr& number) {
      const auto start_of = [&](const Expr& task) {
        return each.keep(
            is_exact ? minimum(multiply(task, grain), count)
                     : add(multiply(task, divide(count, tasks)), minimum(task, modulo(count, tasks))));
      };
      const Expr first = start_of(number), end = start_of(add(number, i64(1)));
      Block body;
      Emitter inside = each.into(body);
      Block last_indices = std::move(space.last_indices);
      emit_chunk(std::move(space), inside.variable(first), end, inside);
      inside.emit(ir::If{equal(end, count), std::move(last_indices), {}});
      emit_task(loop, std::move(body), equal(end, count), each);
    });
  }

 private:
  Expr wanted_tasks(const Expr& count, const Expr& grain, Emitter& out) const {
    constexpr std::int64_t tasks_per_thread = 4;
    const ir::TeamDirective& team = *directive_.team;
    if (grain) return divide(team.is_strict ? add(count, subtract(grain, i64(1))) : count, grain);
    return team.size
               ? team.size
               : multiply(wide(out.call(context_.builtin("omp_get_num_threads"), {})), i64(tasks_per_thread));
  }

  /// The copy of an array or a struct is on the heap until the task ends.
  Snapshots take_snapshots(Emitter& out, Emitter ending) const {
    Snapshots snapshots;
    for (const ir::Section& section : directive_.first_privates) {
      Expr& snapshot = snapshots[section.variable];
      if (is_plain_scalar(section)) {
        snapshot = out.keep(ir::read(section.variable));
        continue;
      }
      const Extent extent = extent_of(section);
      const ir::Access access{.site = out.arena().add(section.site)};
      snapshot = out.call(context_.builtin("malloc"), {ir::convert(Scalar::u64, extent.size)});
      out.emit(ir::Copy{snapshot, ir::offset(extent.origin, extent.start), extent.size, access, access});
      ending.call(context_.builtin("free"), {snapshot});
    }
    return snapshots;
  }

  const Context& context_;
  const ir::ComputeDirective& directive_;
  const TeamSetting& setting_;
};

}  // namespace

void emit_tasks(const Context& context, const ir::ComputeDirective& directive, Block body,
                const TeamSetting& setting, Emitter& out) {
  const TaskMaker maker(context, directive, setting);
  directive.team->kind == ir::TeamDirective::Kind::task ? maker.emit_task({}, std::move(body), nullptr, out)
                                                        : maker.emit_loop(std::move(body.front()), out);
}

}  // namespace accsh::plan
