#include "plan/nan_traps.hpp"

#include <algorithm>

#include "ir/build.hpp"
#include "ir/cycles.hpp"
#include "ir/schedule.hpp"
#include "ir/walk.hpp"

namespace accsh::plan {
namespace {

std::string_view operation_name(const ir::Node& operation) {
  switch (operation.op) {
    case Op::add: return "+";
    case Op::subtract: return "-";
    case Op::multiply: return "*";
    case Op::divide: return "/";
    case Op::math: return operation.builtin()->name;
    default: return operation.type == Scalar::f32 ? "(float)" : "(double)";
  }
}

Expr as_shown(const Expr& value) {
  return value->type == Scalar::f80 ? value : ir::convert(Scalar::f64, value);
}

Expr finite_test(const Expr& value) {
  return equal(multiply(value, ir::number(value->type, 0)), ir::number(value->type, 0));
}

class NanTraps {
 public:
  NanTraps(const ir::Builtin& trap, ir::Arena& arena, const VariableSet& flagged)
      : trap_(trap), arena_(arena), flagged_(flagged) {}

  void block(Block& code) {
    const std::size_t around = indices_.size();
    Block result;
    for (Stmt& stmt : code) {
      Emitter out(arena_, result, stmt.where);
      if (stmt.is<ir::For>() && flagged_.contains(stmt.as<ir::For>()->counter)) {
        out.append(std::move(stmt));
        continue;
      }
      const std::size_t outer = indices_.size();
      if (const auto* atomic = stmt.as<ir::Atomic>()) {
        const Expr desired = atomic->desired;
        out.append(std::move(stmt));
        if (desired) tested(desired, out);
        continue;
      }
      if (auto* loop = stmt.as<ir::Loop>()) {
        block(loop->init);
        note_index(ir::stepped_variable(*loop));
        for (Block* part : {&loop->test, &loop->body, &loop->step}) block(*part);
        Emitter test = out.into(loop->test);
        loop->condition = tested(loop->condition, test);
      } else {
        if (const auto* counted = stmt.as<ir::For>()) {
          // A loop that steps a pointer shows its count.
          if (counted->schedule && !counted->schedule->index.empty() &&
              std::ranges::none_of(counted->body, index_set_by))
            indices_.push_back({counted->schedule->index, ir::read(counted->counter)});
        } else {
          ir::for_each_operand(stmt, [&](Expr& operand) { operand = tested(operand, out); });
        }
        ir::for_each_block(stmt, [&](Block& inner) { block(inner); });
      }
      indices_.resize(outer);
      note_index(index_set_by(stmt));
      out.append(std::move(stmt));
    }
    indices_.resize(around);
    code = std::move(result);
  }

 private:
  struct Index {
    std::string name;
    Expr value;
  };

  static Variable* index_set_by(const Stmt& stmt) {
    const auto* assign = stmt.as<ir::Assign>();
    const bool is_index =
        assign != nullptr && assign->variable->is_loop_index && is_integer(assign->variable->scalar);
    return is_index ? assign->variable : nullptr;
  }

  void note_index(Variable* index) {
    const auto is_noted = [&](const Index& each) { return mentions(each.value, index); };
    if (index != nullptr && !index->name.empty() && is_integer(index->scalar) &&
        std::ranges::none_of(indices_, is_noted))
      indices_.push_back({index->name, wide(ir::read(index))});
  }

  /// Emits the tests of an expression, and gives what stands for its value after them. A tree of operations
  /// that pass a bad value on needs one test, at its root.
  Expr tested(const Expr& expr, Emitter& out) {
    if (!ir::any_node(expr, is_trapped)) return expr;
    if (expr->op == Op::select) return tested_choice(*expr, out);
    if (!is_trapped(*expr)) {
      std::vector<Expr> operands = expr->operands;
      for (Expr& operand : operands) operand = tested(operand, out);
      return ir::with_operands(*expr, std::move(operands));
    }
    const Expr tree = with_kept_leaves(*expr, out);
    Expr value = out.keep(tree);
    ir::If test{finite_test(value)};
    Emitter if_not = out.into(test.otherwise);
    blame(tree, if_not);
    out.emit(std::move(test));
    return value;
  }

  Expr tested_choice(const ir::Node& choice, Emitter& out) {
    Variable* result = out.declare(choice.type);
    ir::If branch{tested(choice.operands[0], out)};
    Emitter chosen = out.into(branch.then), other = out.into(branch.otherwise);
    chosen.emit(ir::Assign{result, tested(choice.operands[1], chosen)});
    other.emit(ir::Assign{result, tested(choice.operands[2], other)});
    out.emit(std::move(branch));
    return ir::read(result);
  }

  Expr with_kept_leaves(const ir::Node& operation, Emitter& out) {
    std::vector<Expr> operands;
    for (const Expr& operand : operation.operands) {
      const bool is_inner = is_trapped(*operand) && passes_on(operation, operands.size());
      operands.push_back(is_inner ? with_kept_leaves(*operand, out) : out.keep(tested(operand, out)));
    }
    return ir::with_operands(operation, std::move(operands));
  }

  /// Computes a tree again, step by step, and gives its value.
  Expr blame(const Expr& tree, Emitter& out) {
    if (!is_trapped(*tree)) return tree;
    std::vector<Expr> operands;
    for (const Expr& operand : tree->operands) operands.push_back(blame(operand, out));
    Expr value = out.keep(ir::with_operands(*tree, operands));

    Expr is_at_fault = ir::logical_not(finite_test(value));
    std::vector<Expr> arguments{bytes(operands.size())};
    for (const Expr& operand : operands) {
      if (is_float(operand->type)) is_at_fault = both(is_at_fault, finite_test(operand));
      arguments.push_back(as_shown(operand));
    }
    arguments.push_back(as_shown(value));
    std::string names(operation_name(*tree));
    for (const Index& index : indices_) {
      names += ' ' + index.name;
      arguments.push_back(index.value);
    }
    const ir::Call call{
        .builtin = &trap_, .arguments = std::move(arguments), .site = arena_.add(Site{out.where(), names})};
    out.emit(ir::If{is_at_fault, {{call, out.where()}}, {}});
    return value;
  }

  const ir::Builtin& trap_;
  ir::Arena& arena_;
  const VariableSet& flagged_;
  std::vector<Index> indices_;  ///< Of the loops around the statement at hand.
};

}  // namespace

bool is_trapped(const ir::Node& node) {
  if (!is_float(node.type)) return false;
  if (node.op == Op::convert)
    return is_float(node.operands[0]->type) && size_of(node.operands[0]->type) > size_of(node.type);
  // `nan("")` and its like have no floating operand.
  if (node.op == Op::math)
    return std::ranges::any_of(node.operands, [](const Expr& each) { return is_float(each->type); });
  return node.op >= Op::add && node.op <= Op::divide;
}

bool passes_on(const ir::Node& node, std::size_t operand) {
  if (!is_float(node.type) || !is_float(node.operands[operand]->type)) return false;
  if (node.op == Op::math) {
    const std::string_view name = node.builtin()->name;
    return name == "sqrt" || name == "sqrtf" || name == "fabs" || name == "fabsf";
  }
  return node.op == Op::convert || (node.op >= Op::negate && node.op <= Op::multiply) ||
         (node.op == Op::divide && operand == 0);
}

void add_nan_traps(Block& code, const ir::Builtin& trap, ir::Arena& arena, const VariableSet& flagged) {
  NanTraps(trap, arena, flagged).block(code);
}

}  // namespace accsh::plan
