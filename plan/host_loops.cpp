// Prepares the loops of host code for a native compiler.
#include "plan/counted_loop.hpp"
#include "plan/effects.hpp"
#include "plan/hoist_checks.hpp"
#include "plan/planner.hpp"

namespace accsh::plan {
namespace {

/// Whether a loop can be copied with no new labels, and nothing is freed while it runs.
bool is_self_contained(const Block& body) {
  const auto is_obstacle = [](const Stmt& stmt) {
    const auto* declare = stmt.as<ir::Declare>();
    return stmt.is<ir::Label>() || (declare != nullptr && declare->size != nullptr);
  };
  return !ir::any_stmt(body, is_obstacle) && Effects(body).opaque_call() == nullptr;
}

}  // namespace

ir::Block optimized_code(const ir::Function& function, ir::Arena& arena) {
  Block code = function.code();
  const LabelUses uses = count_label_uses(code);
  expand(code, arena, [&](Stmt& stmt, Emitter& out) {
    auto* loop = stmt.as<ir::Loop>();
    if (loop != nullptr && is_self_contained(loop->body)) {
      const auto found = recognise(stmt, uses, false);
      const auto* form = std::get_if<CountedLoop>(&found);
      // A step that is not a constant may be zero or lead away from the bound.
      if (form != nullptr && ir::constant_of(form->step))
        return emit_counted(std::move(*loop), *form, {}, true, out);
    }
    out.append(std::move(stmt));
  });
  std::uint32_t label_count = function.label_count;
  hoist_checks(code,
               {arena, label_count, [](const ir::For& loop, int) { return is_self_contained(loop.body); }});
  return code;
}

}  // namespace accsh::plan
