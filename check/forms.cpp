#include "check/forms.hpp"

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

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

std::string_view operator_of(const ir::Node& node) {
  switch (node.op) {
    case Op::add:
    case Op::subtract: return "+";
    case Op::multiply: return "*";
    case Op::bit_and: return "&";
    case Op::bit_or: return "|";
    case Op::bit_xor: return "^";
    case Op::math:
      if (node.builtin()->name.starts_with("fmax")) return "max";
      return node.builtin()->name.starts_with("fmin") ? "min" : "";
    default: return "";
  }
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

/// `x op y`, `y op x` and longer chains of one operator.
Update find_in_chain(const Expr& value, const Expr& target) {
  const ir::Node& node = *unconverted(value);
  const std::string_view op = operator_of(node);
  if (op.empty()) return {};
  for (const Expr& operand : std::span(node.operands).first(node.op == Op::subtract ? 1 : 2)) {
    if (const ir::Node* read = as_target(operand, target))
      return {read, op, true, op == "+" && is_constant_step(node)};
    if (const Update inner = find_in_chain(operand, target); inner.op == op) return inner;
  }
  return {};
}

/// Where a new value is taken if `test` holds, or if it does not.
Update find_extremum(const Expr& test, const Expr& target, bool takes_if_true) {
  if (test->op != Op::less && test->op != Op::less_equal) return {};
  for (const std::size_t side : {0U, 1U}) {
    if (const ir::Node* read = as_target(test->operands[side], target))
      return {read, (side == 0) == takes_if_true ? "max" : "min"};
  }
  return {};
}

Update find_in_choice(const ir::Node& choice, const Expr& target) {
  const Expr& test = choice.operands[0];
  if (as_target(choice.operands[2], target) != nullptr) return find_extremum(test, target, true);
  if (as_target(choice.operands[1], target) != nullptr) return find_extremum(test, target, false);
  const ir::Node* read = as_target(test->op == Op::not_equal ? test->operands[0] : test, target);
  if (read != nullptr && ir::constant_of(choice.operands[2]) == 0) return {read, "&&"};
  return read != nullptr && ir::constant_of(choice.operands[1]) == 1 ? Update{read, "||"} : Update{};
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
  if (unconverted(value)->op == Op::select) return find_in_choice(*unconverted(value), target);
  const Update chained = find_in_chain(value, target);
  return chained.read != nullptr || !guard ? chained : find_extremum(guard, target, true);
}

}  // namespace accsh::check
