#include "plan/interleave.hpp"

#include <algorithm>

#include "plan/effects.hpp"

namespace accsh::plan {
namespace {

/// Splits each store into the computing of its value and the store itself.
Block with_values_apart(const Block& body, ir::Arena& arena) {
  Block result;
  for (Stmt stmt : body) {
    Emitter out(arena, result, stmt.where);
    if (auto* store = stmt.as<ir::Store>()) store->value = out.keep(store->value);
    out.append(std::move(stmt));
  }
  return result;
}

}  // namespace

bool can_interleave(const ir::For& loop) {
  constexpr int most_nodes = 400;
  int nodes = 0;
  ir::walk_nodes(loop.body, [&](const ir::Node& node) { nodes += node.op == Op::math ? 10 : 1; });
  return nodes <= most_nodes && !ir::any_stmt(loop.body, [](const Stmt& stmt) {
           if (const auto* declare = stmt.as<ir::Declare>()) return declare->variable->in_memory();
           return !stmt.is<ir::Assign, ir::Store, ir::If, ir::Atomic>();
         });
}

void emit_interleaved(const ir::For& loop, const std::vector<Expr>& counters, Emitter& out) {
  const Block body = with_values_apart(loop.body, out.arena());
  std::vector<Block> copies;
  for (const Expr& counter : counters) {
    VariableMap names{{loop.counter, out.variable(counter)}};
    copies.push_back(clone(body, out.arena(), names));
  }

  // From the first use of an accumulator to the last, one iteration must finish before the next begins.
  const std::vector<Variable*> shared = Effects(copies[0]).assigned_outside();
  const auto uses_shared = [&](const Stmt& stmt) {
    return std::ranges::any_of(shared, [&](const Variable* variable) { return mentions(stmt, variable); });
  };
  const auto last_use = std::find_if(copies[0].rbegin(), copies[0].rend(), uses_shared);
  const auto uses_end = static_cast<std::size_t>(copies[0].rend() - last_use);
  for (std::size_t first = 0; first < body.size();) {
    const std::size_t end = uses_shared(copies[0][first]) ? uses_end : first + 1;
    for (Block& copy : copies) {
      for (std::size_t k = first; k < end; ++k) out.append(copy[k]);
    }
    first = end;
  }
}

}  // namespace accsh::plan
