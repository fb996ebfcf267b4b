#include "plan/nest.hpp"

#include <algorithm>

namespace accsh::plan {

class Nest::Walker {
 public:
  Walker(Nest& nest, const std::function<Expr(const NestAccess&)>& visit, IntegerVisit visit_integer = {})
      : nest_(nest), visit_(visit), visit_integer_(std::move(visit_integer)) {}

  void loop(ir::For& loop, const Expr& count) {
    const State before = forget_assigned(loop.body);
    state_.values[loop.counter] = ir::read(loop.counter);
    levels_.push_back({loop.counter, count, &loop});
    block(loop.body);
    levels_.pop_back();
    state_ = before;  // No jump leaves a `For`.
  }

 private:
  struct State {
    std::map<Variable*, Expr> values;
    bool is_conditional = false;
    bool has_jumped = false;  ///< From here on, a definition may not reach the uses after it.
  };

  Expr unknown(Scalar type) {
    Variable* variable = &nest_.unknowns_.emplace_back(Variable{.scalar = type});
    nest_.is_unknown_.insert(variable);
    return ir::read(variable);
  }

  Expr resolved(const Expr& expr) {
    return ir::rewrite(expr, [&](const Expr& node) -> Expr {
      if (node->op == Op::read) {
        if (const auto found = state_.values.find(node->variable()); found != state_.values.end())
          return found->second;
      }
      return node->op == Op::address || nest_.effects_.is_stable(*node) ? nullptr : unknown(node->type);
    });
  }

  const State& forget_assigned(const Block& code) {
    ir::walk(code, [&](const Stmt& stmt) {
      ir::for_each_target(stmt, [&](Variable* variable) { state_.values.erase(variable); });
    });
    return state_;
  }

  void define(Variable* variable, const Expr& value) {
    constexpr int most_nodes = 96;
    state_.values.erase(variable);
    if (state_.has_jumped || variable->in_memory() ||
        !(is_integer(value->type) || value->type == Scalar::ptr))
      return;
    Expr definition = resolved(value);
    int nodes = 0;
    if (!ir::any_node(definition, [&](const ir::Node&) { return ++nodes > most_nodes; })) {
      state_.values[variable] = std::move(definition);
    }
  }

  /// Reports an access whose address, before any change, was `original`.
  Expr report(const Expr& original, NestAccess access) {
    access.address = address_of(resolved(original));
    access.is_conditional = state_.is_conditional;
    access.levels = levels_;
    return visit_(access);
  }

  void scalar_access(const Expr& original, Expr& address, ir::Access& access, Scalar type, bool is_write,
                     bool is_atomic = false) {
    Expr unchecked = report(original, {.access = access,
                                       .type = type,
                                       .size = size_of(type),
                                       .is_write = is_write,
                                       .is_atomic = is_atomic});
    if (!unchecked) return;
    address = std::move(unchecked);
    access.is_checked = false;
  }

  Expr expression(const Expr& expr) {
    const bool is_shown = (expr->op >= Op::equal && expr->op <= Op::less_equal) ||
                          expr->op == Op::remainder || (expr->op == Op::read && is_integer(expr->type));
    if (Expr other = visit_integer_ && is_shown ? visit_integer_(resolved(expr), levels_) : nullptr)
      return other;
    std::vector<Expr> operands;
    const bool was_conditional = state_.is_conditional;
    for (const Expr& operand : expr->operands) {
      operands.push_back(expression(operand));
      if (expr->op == Op::select) state_.is_conditional = true;
    }
    state_.is_conditional = was_conditional;
    if (expr->op == Op::load) {
      ir::Access access = expr->access();
      scalar_access(expr->operands[0], operands[0], access, expr->type, false);
      return ir::load(expr->type, operands[0], access);
    }
    return operands == expr->operands ? expr : ir::with_operands(*expr, std::move(operands));
  }

  void block(Block& code) {
    for (Stmt& stmt : code) statement(stmt);
  }

  /// Code that may not run, or may run many times.
  void uncertain(Stmt& stmt) {
    const bool repeats = stmt.is<ir::Loop>();
    if (repeats) ir::for_each_block(stmt, [&](Block& part) { forget_assigned(part); });
    State after = state_;
    const State start = state_;
    const auto enter = [&] {
      state_ = start;
      state_.is_conditional = true;
    };
    enter();
    if (repeats) ir::for_each_operand(stmt, [&](Expr& expr) { expr = expression(expr); });
    ir::for_each_block(stmt, [&](Block& part) {
      enter();
      block(part);
    });
    state_ = std::move(after);
    ir::for_each_block(stmt, [&](Block& part) {
      forget_assigned(part);
      if (has_exit(part) || ir::contains<ir::Label>(part)) jump();
    });
  }

  void jump() {
    state_.is_conditional = state_.has_jumped = true;
    std::erase_if(state_.values,
                  [&](const auto& entry) { return nest_.effects_.assignments(entry.first) > 1; });
  }

  void statement(Stmt& stmt) {
    if (stmt.is<ir::Loop>()) return uncertain(stmt);
    std::vector<Expr> originals;
    ir::for_each_operand(stmt, [&](Expr& expr) {
      originals.push_back(expr);
      expr = expression(expr);
    });
    if (auto* assign = stmt.as<ir::Assign>()) return define(assign->variable, originals[0]);
    if (auto* inner = stmt.as<ir::For>()) return loop(*inner, resolved(originals[1]));
    if (stmt.is<ir::If>()) return uncertain(stmt);
    if (stmt.is<ir::Break, ir::Continue, ir::Goto, ir::Switch, ir::Label, ir::Return>()) return jump();

    if (auto* store = stmt.as<ir::Store>()) {
      scalar_access(originals[0], store->address, store->access, store->value->type, true);
    } else if (auto* atomic = stmt.as<ir::Atomic>()) {
      scalar_access(originals[0], atomic->address, atomic->access, atomic->previous->scalar,
                    atomic->desired != nullptr, true);
    } else if (const auto* copy = stmt.as<ir::Copy>()) {
      range_access(originals[1], copy->from_access, copy->size, false);
      range_access(originals[0], copy->to_access, copy->size, true);
    } else if (const auto* fill = stmt.as<ir::Fill>()) {
      range_access(originals[0], fill->access, fill->size, true);
    }
    ir::for_each_target(stmt, [&](Variable* variable) { state_.values.erase(variable); });
  }

  void range_access(const Expr& address, const ir::Access& access, const Expr& size, bool is_write) {
    report(address, {.access = access, .size = ir::constant_of(size), .is_write = is_write});
  }

  Nest& nest_;
  const std::function<Expr(const NestAccess&)>& visit_;
  IntegerVisit visit_integer_;
  State state_;
  std::vector<NestLevel> levels_;
};

Nest::Nest(ir::For& loop) : loop_(loop), effects_(loop) {}

void Nest::for_each_access(const std::function<Expr(const NestAccess&)>& visit) {
  Walker(*this, visit).loop(loop_, loop_.end);
}

void Nest::for_each_integer(const IntegerVisit& visit) {
  Walker(*this, [](const NestAccess&) { return nullptr; }, visit).loop(loop_, loop_.end);
}

std::vector<NestAccess> Nest::accesses() {
  std::vector<NestAccess> all;
  for_each_access([&](const NestAccess& access) {
    all.push_back(access);
    return nullptr;
  });
  return all;
}

bool Nest::is_invariant(const Expr& resolved) const {
  return !ir::any_node(resolved, [&](const ir::Node& node) {
    return !effects_.is_stable(node) || (node.op == Op::read && is_unknown_.contains(node.variable()));
  });
}

std::optional<Affine> Nest::affine(const Polynomial& value, const std::vector<NestLevel>& levels) const {
  Affine form{.start = value};
  for (const NestLevel& level : levels) {
    form.strides.push_back(value.coefficient(level.counter));
    form.start = form.start.without(level.counter);
  }
  const auto is_fixed = [&](const Polynomial& part) { return is_invariant(part.expr()); };
  if (!is_fixed(form.start) || !std::ranges::all_of(form.strides, is_fixed)) return std::nullopt;
  return form;
}

}  // namespace accsh::plan
