#include "sema/local_lists.hpp"

#include <algorithm>

#include "ir/build.hpp"
#include "ir/walk.hpp"
#include "support/variadic.hpp"

namespace accsh::sema {
namespace {

/// The local list whose first word a statement sets, as `va_start` and `va_copy` do; else null.
ir::Variable* list_started_by(const ir::Stmt& stmt) {
  const auto* store = stmt.as<ir::Store>();
  const bool starts =
      store && store->address->op == ir::Op::address &&
      store->address->variable()->storage == ir::Storage::local &&
      ir::constant_of(store->value) == static_cast<std::int64_t>(va_list_layout::no_registers_left);
  return starts && store->address->variable()->size == 8 * va_list_layout::words ? store->address->variable()
                                                                                 : nullptr;
}

void replace_if_local(ir::Block& body, ir::Variable* list, ir::Arena& arena) {
  const ir::Expr cursor = ir::offset(ir::address(list), ir::i64(va_list_layout::next_argument));
  const auto reads = [&](const ir::Node& node) {
    return node.op == ir::Op::load && node.type == Scalar::ptr && ir::same(node.operands[0], cursor);
  };
  const auto sets = [&](const ir::Stmt& stmt) {
    const auto* store = stmt.as<ir::Store>();
    return store && store->value->type == Scalar::ptr && ir::same(store->address, cursor);
  };
  int other_uses = 0;
  ir::walk_nodes(body, [&](const ir::Node& node) {
    if (node.op == ir::Op::address && node.variable() == list) ++other_uses;
    if (reads(node)) --other_uses;
  });
  ir::walk(body,
           [&](const ir::Stmt& stmt) { other_uses -= sets(stmt) || list_started_by(stmt) == list ? 1 : 0; });
  if (other_uses != 0) return;

  ir::Variable* next = arena.temporary(Scalar::ptr, list->name);
  ir::rewrite(body, [&](const ir::Expr& node) { return reads(*node) ? ir::read(next) : nullptr; });
  ir::edit(body, [&](ir::Stmt& stmt) {
    if (sets(stmt)) stmt = {ir::Assign{next, stmt.as<ir::Store>()->value}, stmt.where};
  });
  body.emplace(body.begin(), ir::Declare{next}, list->where);
}

}  // namespace

void replace_local_lists(ir::Function& function, ir::Arena& arena) {
  // A region would get its own copy of a register.
  if (ir::contains<ir::Compute, ir::Data>(function.body)) return;
  std::vector<ir::Variable*> lists;
  ir::walk(function.body, [&](const ir::Stmt& stmt) {
    ir::Variable* list = list_started_by(stmt);
    if (list && std::ranges::count(lists, list) == 0) lists.push_back(list);
  });
  for (ir::Variable* list : lists) replace_if_local(function.body, list, arena);
}

}  // namespace accsh::sema
