#include "check/forms.hpp"

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "analysis/updates.hpp"

namespace accsh::check {
namespace {

using ir::Expr;
using ir::Op;

bool may_be_unset(const Expr& value, const plan::VariableSet& doubtful) {
  if (value->op == Op::load) return true;
  if (value->op == Op::read) return value->variable()->in_memory() || doubtful.contains(value->variable());
  return only_copies(*value) &&
         std::ranges::any_of(value->operands, [&](const Expr& each) { return may_be_unset(each, doubtful); });
}

void add_declared(const ir::Block& block, plan::VariableSet& doubtful) {
  for (std::size_t index = 0; index < block.size(); ++index) {
    const auto* declare = block[index].as<ir::Declare>();
    if (declare != nullptr && !declare->variable->name.empty() && !is_set_at_once(block, index))
      doubtful.insert(declare->variable);
    ir::for_each_block(block[index], [&](const ir::Block& inner) { add_declared(inner, doubtful); });
  }
}

Expr unconverted(const Expr& value) {
  return value->op == Op::convert ? unconverted(value->operands[0]) : value;
}

const ir::Node* as_target(const Expr& value, const Expr& target) {
  return ir::same(unconverted(value), target) ? unconverted(value).get() : nullptr;
}

bool is_constant_step(const ir::Node& sum) {
  return is_integer(sum.type) && ir::constant_of(sum.operands[1]).has_value();
}

Expr replace_reads(const Expr& value, const ir::Assign& assign) {
  if (plan::is_read_of(value, assign.variable)) return assign.value;
  if (value->operands.empty()) return value;
  std::vector<Expr> operands = value->operands;
  for (Expr& operand : operands) operand = replace_reads(operand, assign);
  return ir::with_operands(*value, std::move(operands));
}

/// As a bit-field is set: `(x & mask) | bits`.
const ir::Node* find_masked(const Expr& value, const Expr& target) {
  const ir::Node& node = *unconverted(value);
  if (node.op == Op::bit_or) return find_masked(node.operands[0], target);
  const bool is_masked = node.op == Op::bit_and && node.operands[1]->op == Op::constant;
  return is_masked ? as_target(node.operands[0], target) : nullptr;
}

}  // namespace

bool only_copies(const ir::Node& node) {
  return node.op == Op::convert || node.op == Op::select || node.op == Op::complex || node.op == Op::real ||
         node.op == Op::imaginary;
}

bool is_set_at_once(const ir::Block& block, std::size_t index) {
  const ir::Variable* variable = block[index].as<ir::Declare>()->variable;
  constexpr std::size_t most_between = 16;
  for (const ir::Stmt& stmt :
       std::span(block).subspan(index + 1, std::min(most_between, block.size() - index - 1))) {
    const auto* assign = stmt.as<ir::Assign>();
    if (assign != nullptr && assign->variable == variable) return !plan::mentions(assign->value, variable);
    if (!stmt.is<ir::Declare, ir::Assign, ir::Call>() || plan::mentions(stmt, variable)) return false;
  }
  return false;
}

plan::VariableSet find_doubtful(const ir::Function& function) {
  const ir::Block& code = function.code();
  plan::VariableSet doubtful(function.parameters.begin(), function.parameters.end());
  add_declared(code, doubtful);
  for (ir::Variable* variable : plan::mentioned(code)) {
    if (variable->storage == ir::Storage::argument) doubtful.insert(variable);
  }
  for (std::size_t known = SIZE_MAX; known != doubtful.size();) {
    known = doubtful.size();
    ir::walk(code, [&](const ir::Stmt& stmt) {
      const auto* assign = stmt.as<ir::Assign>();
      if (assign != nullptr && may_be_unset(assign->value, doubtful)) doubtful.insert(assign->variable);
      const auto* call = stmt.as<ir::Call>();
      if (call == nullptr || call->result == nullptr) return;
      if (call->builtin == nullptr || call->builtin->name == ir::directive_call::translate)
        doubtful.insert(call->result);
    });
  }
  std::erase_if(doubtful, [](const ir::Variable* variable) { return variable->in_memory(); });
  return doubtful;
}

std::set<const ir::Atomic*> find_flag_tests(const ir::Block& code) {
  std::set<const ir::Atomic*> tests;
  if (!ir::contains<ir::Atomic>(code)) return tests;
  // The variables that decide a branch, and those that do so by no comparison of sizes.
  plan::VariableSet tested, matched;
  const std::function<void(const ir::Node&, bool)> add = [&](const ir::Node& node, bool is_matched) {
    if (node.op == ir::Op::read) tested.insert(node.variable());
    if (node.op == ir::Op::read && is_matched) matched.insert(node.variable());
    if (node.op == ir::Op::load) return;
    for (const ir::Expr& operand : node.operands)
      add(*operand, is_matched && node.op != ir::Op::less && node.op != ir::Op::less_equal);
  };
  const auto sizes = [&] { return tested.size() + matched.size(); };
  for (std::size_t known = SIZE_MAX; known != sizes();) {
    known = sizes();
    ir::walk(code, [&](const ir::Stmt& stmt) {
      if (stmt.is<ir::If, ir::Loop, ir::Switch>())
        ir::for_each_operand(stmt, [&](const ir::Expr& condition) { add(*condition, true); });
      if (const auto* assign = stmt.as<ir::Assign>(); assign != nullptr && tested.contains(assign->variable))
        add(*assign->value, matched.contains(assign->variable));
      if (const auto* exit = stmt.as<ir::Return>(); exit != nullptr && exit->value) add(*exit->value, false);
    });
  }
  ir::walk(code, [&](const ir::Stmt& stmt) {
    const auto* atomic = stmt.as<ir::Atomic>();
    if (atomic != nullptr && (atomic->desired ? matched : tested).contains(atomic->previous))
      tests.insert(atomic);
  });
  return tests;
}

std::uint32_t stride_of(const Expr& address, Scalar type) {
  std::int64_t stride = 0;
  for (const ir::Node* node = address.get(); node->op == Op::offset; node = node->operands[0].get()) {
    const ir::Node& distance = *node->operands[1];
    if (distance.op == Op::constant) continue;
    const auto factor = distance.op == Op::multiply ? ir::constant_of(distance.operands[1]) : std::nullopt;
    const std::int64_t own = factor > 0 && factor <= INT32_MAX ? *factor : size_of(type);
    stride = stride == 0 ? own : std::min(stride, own);
  }
  return static_cast<std::uint32_t>(stride);
}

Expr with_capture(const Expr& value, const ir::Stmt* previous) {
  const auto* assign = previous != nullptr ? previous->as<ir::Assign>() : nullptr;
  if (assign == nullptr || assign->variable->in_memory() || !plan::mentions(value, assign->variable))
    return nullptr;
  return replace_reads(value, *assign);
}

Update find_update(const Expr& target, const Expr& value, const Expr& guard) {
  if (const ir::Node* masked = find_masked(value, target)) return {masked, ""};
  const std::optional<plan::Update> update = plan::find_update(target, value, guard);
  if (!update) return {};
  return {update->read, ir::spelling(update->op), !update->is_conditional,
          update->op == ir::ReductionOp::add && is_constant_step(*update->step)};
}

}  // namespace accsh::check
