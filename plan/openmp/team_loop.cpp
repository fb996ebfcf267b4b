#include "plan/openmp/team_loop.hpp"

#include "plan/check_marks.hpp"
#include "plan/openmp/iteration_space.hpp"
#include "plan/openmp/team_copies.hpp"

namespace accsh::plan {
namespace {

namespace team_calls = ir::team_call;

/// A thread's next iterations. It has no more if `first` is negative.
struct Chunk {
  Expr first, end;
};

Expr divide_up(const Expr& amount, const Expr& part) {
  return divide(add(amount, subtract(part, i64(1))), part);
}

/// Gives each thread its chunks by its number and its team's, with no call of the runtime.
class Dealer {
 public:
  Dealer(const Context& context, const ir::TeamDirective& team, bool on_device, Expr count, Emitter& out)
      : count_(std::move(count)) {
    const auto ask = [&](std::string_view name) { return wide(out.call(context.builtin(name), {})); };
    const auto fitted = [&](const Expr& length) {
      return out.keep(maximum(minimum(length, count_), i64(1)));
    };
    thread_ = ask("omp_get_thread_num");
    threads_ = ask("omp_get_num_threads");
    team_ = team.is_distributed ? ask("omp_get_team_num") : i64(0);
    teams_ = team.is_distributed ? ask("omp_get_num_teams") : i64(1);
    // Neighbouring threads of a GPU had best take neighbouring iterations.
    const bool has_threads = team.is_parallel() || !team.is_distributed;
    const bool is_cyclic = !team.chunk && team.chunking != Chunking::fixed && on_device && has_threads &&
                           context.options.is_for_gpu();
    share_ = fitted(team.team_chunk                    ? team.team_chunk
                    : is_cyclic && team.is_distributed ? threads_
                                                       : divide_up(count_, teams_));
    chunk_ = fitted(team.chunk ? team.chunk : is_cyclic ? i64(1) : divide_up(share_, threads_));
    own_ = out.keep(divide_up(subtract(divide_up(share_, chunk_), thread_), threads_));
  }

  Chunk chunk(const Expr& round, Emitter& out) const {
    const Expr own = out.keep(maximum(own_, i64(1)));
    const Expr start = out.keep(multiply(add(multiply(divide(round, own), teams_), team_), share_));
    const Expr first =
        out.keep(add(start, multiply(add(multiply(modulo(round, own), threads_), thread_), chunk_)));
    return {out.keep(ir::select(both(less(i64(0), own_), less(first, count_)), first, i64(-1))),
            minimum(add(first, chunk_), minimum(add(start, share_), count_))};
  }

 private:
  Expr count_, thread_, threads_, team_, teams_;
  Expr share_, chunk_;  ///< The iterations that a team and a thread take together.
  Expr own_;            ///< This thread's chunks in each share.
};

/// Gives a test of whether this thread ran the last iteration. `next` holds the first one of each run.
Expr emit_chunks(const Context& context, const ir::TeamDirective& team, bool on_device, Space space,
                 Variable* next, Variable* begins_chunk, Emitter& out) {
  const Expr count = count_iterations(space, out);
  const std::optional<Dealer> dealer =
      on_device || team.is_distributed
          ? std::optional<Dealer>(std::in_place, context, team, on_device, count, out)
          : std::nullopt;
  const Expr chunking = i64(static_cast<std::int64_t>(team.chunking.value_or(Chunking::fixed)));
  const auto ask = [&](std::string_view name, const Expr& last, Emitter& at) {
    return at.call(context.builtin(name), {chunking, count, team.chunk ? team.chunk : i64(0), last});
  };
  const auto keep_order = [&](std::string_view name, std::vector<Expr> arguments, Emitter& at) {
    if (team.is_ordered) at.call(context.builtin(name), std::move(arguments));
  };
  Variable* round = out.variable(i64(0));

  ir::Loop chunks;
  Emitter test = out.into(chunks.test), body = out.into(chunks.body);
  Chunk chunk = dealer ? dealer->chunk(ir::read(round), test)
                       : Chunk{ask(team_calls::next_chunk, ir::read(round), test), nullptr};
  chunks.condition = less_equal(i64(0), chunk.first);
  body.emit(ir::Assign{round, add(ir::read(round), i64(1))});
  body.emit(ir::Assign{next, chunk.first});
  if (begins_chunk != nullptr) body.emit(ir::Assign{begins_chunk, i32(1)});
  chunk.end = dealer ? body.keep(chunk.end) : ask(team_calls::chunk_end, chunk.first, body);
  keep_order(team_calls::begin_ordered_chunk, {chunk.first}, body);
  emit_chunk(std::move(space), next, chunk.end, body);
  keep_order(team_calls::await_order, {}, body);
  keep_order(team_calls::end_ordered_chunk, {subtract(chunk.end, chunk.first)}, body);
  out.emit(std::move(chunks));
  keep_order(team_calls::end_ordered_loop, {count}, out);
  return equal(ir::read(next), count);
}

}  // namespace

void emit_shared_loop(const Context& context, const ir::ComputeDirective& construct, Stmt loop,
                      bool on_device, Emitter& out) {
  const ir::TeamDirective& team = *construct.team;
  const ir::LoopDirective directive = with_private_indices(loop);
  Block nest;
  nest.push_back(std::move(loop));
  ThreadCopies copies(context, construct, directive, nest, out);
  Space space = space_of(std::move(nest), directive, out);
  Block after_last = std::move(space.last_indices);
  // The iterations of such a loop do not claim to be independent.
  const bool is_marked = context.options.is_for_check && !on_device && !team.is_ordered &&
                         !(team.is_distributed && !team.is_parallel()) && !may_spin_on_atomic(space.body);
  Variable* begins_chunk = is_marked && team.chunk ? out.variable(i32(0)) : nullptr;
  if (is_marked) mark_team_loop_begin(directive.where, space.body, begins_chunk, out);
  Variable* next = out.variable(i64(-1));
  copies.note_assignments(space.body, ir::read(next), out);
  const Expr ran_last = emit_chunks(context, team, on_device, std::move(space), next, begins_chunk, out);
  if (is_marked) mark_loop_end(out);
  if (!copies.last_values().empty()) {
    out.into(after_last).append(copies.last_values());
    out.emit(ir::If{ran_last, std::move(after_last), {}});
  }
  copies.emit_conditional_values(out);
  copies.emit_reductions(out);
}

}  // namespace accsh::plan
