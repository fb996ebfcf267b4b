#include "sema/emitter.hpp"

#include <algorithm>
#include <iterator>

#include "analysis/variables.hpp"
#include "ir/build.hpp"
#include "ir/walk.hpp"
#include "sema/type_table.hpp"

namespace accsh::sema {

using ir::Op;

void Emitter::append(ir::Block block) { std::ranges::move(block, std::back_inserter(*current_)); }

ir::Variable* Emitter::temporary(Scalar scalar) {
  ir::Variable* variable = arena_.temporary(scalar);
  variable->where = where;
  emit(ir::Declare{variable});
  return variable;
}

ir::Variable* Emitter::temporary(const ir::Type* type) {
  ir::Variable* variable = arena_.add(ir::Variable{.where = where});
  lay_out(*variable, type);
  emit(ir::Declare{variable});
  return variable;
}

ir::Expr Emitter::spill(ir::Expr value) {
  if (is_constant(value) || value->op == Op::address || value->op == Op::function) return value;
  ir::Variable* variable = temporary(value->type);
  emit(ir::Assign{variable, std::move(value)});
  return ir::read(variable);
}

ir::Expr Emitter::repeatable(ir::Expr value) {
  return value->operands.empty() ? std::move(value) : spill(std::move(value));
}

ir::Expr Emitter::shallow(ir::Expr value) {
  return value->depth < ir::deepest_expression ? std::move(value) : spill(std::move(value));
}

void Emitter::finish(ir::Function& function) {
  function.body = std::move(body_);
  function.label_count = label_count_;
  function.has_constructs = ir::contains<ir::Compute, ir::Data>(function.body) ||
                            ir::any_stmt(function.body, analysis::names_thread_local);
  function.planned.reset();
  function.is_defined = true;
}

bool is_constant(const ir::Expr& expr) {
  return expr->op == Op::constant ||
         (expr->op == Op::complex && std::ranges::all_of(expr->operands, is_constant));
}

bool is_static(const ir::Expr& expr) {
  return !ir::any_node(expr, [](const ir::Node& node) {
    return node.op == Op::read || node.op == Op::load ||
           (node.op == Op::address &&
            (node.variable()->storage != ir::Storage::global || node.variable()->is_dynamic));
  });
}

}  // namespace accsh::sema
