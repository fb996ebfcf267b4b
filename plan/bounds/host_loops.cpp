// Prepares the loops of host code for a native compiler: counts them, and hoists their checks.
#include <algorithm>

#include "analysis/mod_ref.hpp"
#include "plan/bounds/hoist_checks.hpp"
#include "plan/normalize/count_loops.hpp"
#include "plan/planner.hpp"

namespace accsh::plan {
namespace {

/// Whether a loop can be copied with no new labels, and its time goes to its own code.
bool is_self_contained(const Block& body) {
  constexpr std::size_t most_callees = 16;
  const auto is_obstacle = [](const Stmt& stmt) {
    const auto* declare = stmt.as<ir::Declare>();
    return stmt.is<ir::Label>() || (declare != nullptr && declare->size != nullptr);
  };
  if (ir::any_stmt(body, is_obstacle)) return false;
  if (!ir::contains<ir::Call>(body)) return true;
  std::size_t callees = 0;
  const CallGraph calls(body, {.code_of = [&](const ir::Function& function) {
                          return ++callees <= most_callees && function.is_defined ? &function.body : nullptr;
                        }});
  return callees <= most_callees && !ModRef(body).has_calls_with_effects();
}

/// A counted loop gets an index of its own, for which the interpreter's frame has no memory.
bool exposes_index(const ir::Loop& loop) {
  const ModRef body(loop.body);
  return std::ranges::any_of(ModRef(loop.step).assigned_outside(),
                             [&](Variable* index) { return body.takes_address(index); });
}

}  // namespace

ir::Block optimized_code(const ir::Function& function, ir::Arena& arena, const Pipeline& pipeline) {
  Block code = function.code();
  pipeline.run(Pass::host_loops, {{function.where, function.name}, code}, [&] {
    count_plain_loops(code, arena, [](const ir::Loop& loop) {
      return is_self_contained(loop.body) && !exposes_index(loop);
    });
    std::uint32_t label_count = function.label_count;
    hoist_checks(code, {.arena = arena,
                        .label_count = label_count,
                        .applies_to = [](const ir::For& loop, int) { return is_self_contained(loop.body); },
                        .shares_objects = true});
    restore_tested_loops(code);
  });
  return code;
}

}  // namespace accsh::plan
