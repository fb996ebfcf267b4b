// Loop normalisation: makes a `For` of each loop whose trip count is known when it starts.
// Needs: nothing but the step changes the index, and no pointer leads to it. Where the bound is only likely
// to stay, or the index might wrap, the count is a guess, and the `For` keeps its test until something shows
// the guess right.
//
//     for (i = a; i < b; i += 2) body;    =>    for k in 0, (b - a + 1) / 2 { i = a + 2 * k; body; }
#pragma once

#include "analysis/counted_loop.hpp"
#include "plan/context.hpp"

namespace accsh::plan {

/// How the loops of some code are to be read.
struct LoopSetting {
  Mode with_directive = Mode::sequential;  ///< The mode of a `loop` that states none.
  Mode without_directive = Mode::sequential;
  Levels allowed;
  bool has_lone_threads = false;
  VariableTest is_live_at_end;
};

/// Also gives each loop its schedule, and the copies that its `private` clause asks for. `points_to` is of
/// `body`.
void count_loops(const Context& context, const LoopSetting& setting, const PointsTo& points_to, Block& body,
                 std::uint32_t& label_count);

/// The same for the loops of plain code that `applies_to` accepts.
void count_plain_loops(Block& code, ir::Arena& arena, const std::function<bool(const ir::Loop&)>& applies_to);

/// Emits the loop as a `For` from 0, whose body begins by setting a copy of the index that is its own. The
/// index itself gets its last value only if `keeps_index`.
void emit_counted(ir::Loop loop, const CountedLoop& form, std::shared_ptr<ir::Schedule> schedule,
                  bool keeps_index, Emitter& out);

/// Says that the count of a loop is right.
inline void confirm_count(ir::For& loop) { loop.test = loop.cannot_wrap = nullptr; }

/// A `For` whose count is still a guess, as the `Loop` that it stands for.
ir::Loop as_tested_loop(ir::For loop, Location where);
void restore_tested_loops(Block& code);

}  // namespace accsh::plan
