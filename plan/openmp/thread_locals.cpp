#include "plan/openmp/thread_locals.hpp"

namespace accsh::plan {

void use_own_copies(const Context& context, Block& body) {
  if (!ir::any_stmt(body, names_thread_local)) return;
  Block start;
  Emitter out(context.arena(), start, body.front().where);
  std::map<Variable*, Expr> copies;
  for (Variable* variable : mentioned(body)) {
    if (variable->is_thread_local)
      copies[variable] =
          out.call(context.builtin(ir::team_call::own_copy), {ir::address(variable), i64(variable->align)});
  }
  move_to_memory(body, copies, context.arena(), false);
  body.insert(body.begin(), start.begin(), start.end());
}

}  // namespace accsh::plan
