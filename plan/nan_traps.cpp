#include "plan/nan_traps.hpp"

#include <algorithm>

#include "ir/build.hpp"
#include "ir/cycles.hpp"
#include "ir/schedule.hpp"
#include "ir/walk.hpp"
#include "plan/check_marks.hpp"

namespace accsh::plan {
namespace {

bool is_operation(const ir::Node& node) {
  if (!is_float(node.type)) return false;
  if (node.op == Op::convert)
    return is_float(node.operands[0]->type) && size_of(node.operands[0]->type) > size_of(node.type);
  // `nan("")` and its like have no floating operand.
  if (node.op == Op::math)
    return std::ranges::any_of(node.operands, [](const Expr& each) { return is_float(each->type); });
  return node.op >= Op::add && node.op <= Op::divide;
}

/// Whether the result cannot be finite unless that operand is.
bool passes_on(const ir::Node& node, std::size_t operand) {
  return node.op != Op::math && (node.op != Op::divide || operand == 0);
}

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

Expr finite_test(const Expr& value) {
  return equal(multiply(value, ir::number(value->type, 0)), ir::number(value->type, 0));
}

class NanTraps {
 public:
  NanTraps(const ir::Builtin& trap, ir::Arena& arena) : trap_(trap), arena_(arena) {}

  void block(Block& code) {
    Block result;
    for (Stmt& stmt : code) {
      Emitter out(arena_, result, stmt.where);
      const std::size_t outer = indices_.size();
      if (const auto* atomic = stmt.as<ir::Atomic>()) {
        const Expr desired = atomic->desired;
        out.append(std::move(stmt));
        if (desired) tested(desired, out);
        continue;
      }
      if (auto* loop = stmt.as<ir::Loop>()) {
        block(loop->init);
        note_index(*loop);
        for (Block* part : {&loop->test, &loop->body, &loop->step}) block(*part);
        Emitter test = out.into(loop->test);
        loop->condition = tested(loop->condition, test);
      } else {
        if (const auto* counted = stmt.as<ir::For>()) {
          if (counted->schedule && !counted->schedule->index.empty())
            indices_.push_back({counted->schedule->index, shown_index(*counted)});
        } else {
          ir::for_each_operand(stmt, [&](Expr& operand) { operand = tested(operand, out); });
        }
        ir::for_each_block(stmt, [&](Block& inner) { block(inner); });
      }
      indices_.resize(outer);
      out.append(std::move(stmt));
    }
    code = std::move(result);
  }

 private:
  struct Index {
    std::string name;
    Expr value;
  };

  void note_index(const ir::Loop& loop) {
    Variable* index = ir::stepped_variable(loop);
    if (index != nullptr && !index->name.empty() && is_integer(index->scalar))
      indices_.push_back({index->name, wide(ir::read(index))});
  }

  /// Emits the tests of an expression, and gives what stands for its value after them. A tree of operations
  /// that pass a bad value on needs one test, at its root.
  Expr tested(const Expr& expr, Emitter& out) {
    if (!ir::any_node(expr, is_operation)) return expr;
    if (expr->op == Op::select) return tested_choice(*expr, out);
    if (!is_operation(*expr)) {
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
      const bool is_inner = is_operation(*operand) && passes_on(operation, operands.size());
      operands.push_back(is_inner ? with_kept_leaves(*operand, out) : out.keep(tested(operand, out)));
    }
    return ir::with_operands(operation, std::move(operands));
  }

  /// Computes a tree again, step by step, and gives its value.
  Expr blame(const Expr& tree, Emitter& out) {
    if (!is_operation(*tree)) return tree;
    std::vector<Expr> operands;
    for (const Expr& operand : tree->operands) operands.push_back(blame(operand, out));
    Expr value = out.keep(ir::with_operands(*tree, operands));

    Expr is_at_fault = ir::logical_not(finite_test(value));
    std::vector<Expr> arguments{bytes(operands.size())};
    for (const Expr& operand : operands) {
      if (is_float(operand->type)) is_at_fault = both(is_at_fault, finite_test(operand));
      arguments.push_back(ir::convert(Scalar::f64, operand));
    }
    arguments.push_back(ir::convert(Scalar::f64, value));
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
  std::vector<Index> indices_;  ///< Of the loops around the statement at hand.
};

}  // namespace

void add_nan_traps(Block& code, const ir::Builtin& trap, ir::Arena& arena) {
  NanTraps(trap, arena).block(code);
}

}  // namespace accsh::plan
