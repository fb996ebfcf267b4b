// What the plan does differently for `--check`: it says where the directives let iterations run at once.
//
// The marks are calls that no back end can run. The checker's instrumentation replaces them.
#pragma once

#include <memory>
#include <vector>

#include "plan/context.hpp"

namespace accsh::plan {

namespace check_mark {

/// How a marked loop is shared out.
enum class Sharing : std::uint8_t {
  inside_gang,  ///< Among the workers or lanes of a gang.
  all_levels,   ///< Among gangs, and the threads of each.
  gangs,        ///< Each gang takes its iterations one by one, so they may reuse what is private to it.
  team,         ///< The same for the threads of an OpenMP team on the host.
  threads,      ///< Each iteration is a thread of an OpenMP team on a device, between two barriers.
  lanes,        ///< A `simd` loop, whose iterations go through the text in step.
};

inline constexpr ir::Builtin kernel{
    .name = "kernel", .kind = ir::Builtin::Kind::marker};  ///< (i32 is_openmp) begins a device's kernel.

/// (i32 Sharing, i32 is_openmp), before a loop; for `lanes`, then the i64 safe length and the values of
/// `scalars_across_lanes`. Its site is the directive, and names the index.
inline constexpr ir::Builtin loop_begin{.name = "loop_begin", .kind = ir::Builtin::Kind::marker};
inline constexpr ir::Builtin iteration{.name = "iteration",
                                       .kind = ir::Builtin::Kind::marker};  ///< (i64 value of the index)
inline constexpr ir::Builtin loop_end{.name = "loop_end", .kind = ir::Builtin::Kind::marker};

/// (a scalar's value), before a loop whose iterations hand it on, though each gang has only a copy.
inline constexpr ir::Builtin carried{.name = "carried", .kind = ir::Builtin::Kind::marker};

/// (i32 1 or 0): between the two, a thread of a team on a device adds its part to a reduction.
inline constexpr ir::Builtin fold{.name = "fold", .kind = ir::Builtin::Kind::marker};

}  // namespace check_mark

/// Whether it is a `simd` loop whose accesses are all in its own text, and to memory that it shares.
bool can_watch_lanes(const ir::LoopDirective& directive, const Block& body);

/// The scalars that an iteration of a `simd` loop may take from the one before, though no clause names them.
std::vector<Variable*> scalars_across_lanes(const ir::LoopDirective& directive, const Block& body);

/// Finds a region's parallel loops before they have levels, as one that gets none is parallel all the same.
class ParallelLoops {
 public:
  explicit ParallelLoops(const Region& region);

  /// Marks them, once they have their levels. Asks for two gangs if code outside the loops could tell.
  void mark(const Context& context, Region& region, const KernelInfo& kernel) const;

 private:
  void mark_block(Block& code, const Region& region, const Schedule* outer, ir::Arena& arena) const;

  std::vector<std::shared_ptr<Schedule>> loops_;
};

/// Mark the loop that a team shares out. `body` is that of one iteration, and begins by setting the index.
/// If `begins_chunk` is given, it is set before each chunk, whose iterations then count as one.
void mark_team_loop_begin(Location directive, Block& body, Variable* begins_chunk, Emitter& out);
void mark_loop_end(Emitter& out);

void mark_fold(bool begins, Emitter& out);

/// Whether the code may spin on an atomic access, as a lock of its own making does. Then threads, and not
/// iterations, are the rivals.
bool may_spin_on_atomic(const Block& code);

/// Whether a reduction's result comes back on a queue, as OpenACC has it. An ordinary run waits for it at
/// once.
bool returns_on_queue(const Context& context, const Region& region);

/// Copies such a result as the clause would that OpenACC implies.
void emit_implied_copy(const Context& context, const Region& region, Variable* scalar, Emitter& host);

/// Warns of each scalar that an OpenMP `parallel for` shares, and that accsh takes for private.
void warn_of_inferred_privates(const Context& context, const Stmt& region);

/// Warns of an atomic update of a scalar that is firstprivate by default, as no other gang will see it.
void warn_of_lost_atomic(const Context& context, const Block& kernel, const Variable* scalar);

}  // namespace accsh::plan
