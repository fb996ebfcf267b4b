#include "ir/verify.hpp"

#include <algorithm>
#include <set>

#include "ir/print.hpp"
#include "ir/walk.hpp"
#include "support/diagnostic.hpp"

namespace accsh::ir {
namespace {

bool is_real(Scalar type) { return is_integer(type) || is_float(type); }

bool have_types(const std::vector<Expr>& exprs, const std::vector<Scalar>& types) {
  return std::ranges::equal(exprs, types, {}, [](const Expr& expr) { return expr->type; });
}

bool is_sound(const Access& access) { return !access.is_checked || access.site != nullptr; }

bool is_sound(const Node& node) {
  const auto operand = [&](std::size_t index) { return node.operands.at(index)->type; };
  if (node.op >= Op::add && node.op <= Op::shift_right) {
    return have_types(node.operands, {node.type, node.type}) &&
           (node.op <= Op::maximum ? is_real(node.type) : is_integer(node.type));
  }
  if (node.op >= Op::equal && node.op <= Op::less_equal)
    return operand(0) == operand(1) && !is_complex(operand(0));
  switch (node.op) {
    case Op::read: return node.type != Scalar::none && node.type == node.variable()->scalar;
    case Op::address: return node.variable()->in_memory();
    case Op::load: return node.type != Scalar::none && operand(0) == Scalar::ptr && is_sound(node.access());
    case Op::select: return is_integer(operand(0)) && operand(1) == operand(2);
    case Op::math: return have_types(node.operands, node.builtin()->signature.parameters);
    case Op::complex: return is_float(operand(0)) && operand(0) == operand(1);
    case Op::real:
    case Op::imaginary: return is_complex(operand(0));
    case Op::offset:
    case Op::readable:
    case Op::writable:
    case Op::window: return have_types(node.operands, {Scalar::ptr, Scalar::i64});
    default: return true;
  }
}

bool is_sound(const Call& call) {
  if (call.site == nullptr) return false;
  if (call.result != nullptr && (call.result->in_memory() || call.result->scalar != call.returns))
    return false;
  return call.function == nullptr || have_types(call.arguments, call.function->signature.parameters);
}

bool is_sound(const Stmt& stmt, const std::set<std::uint32_t>& labels) {
  return std::visit(
      Overloaded{
          [](const Declare& s) { return !s.size || s.size->type == Scalar::i64; },
          [](const Assign& s) {
            return s.variable->scalar == s.value->type && s.variable->storage != Storage::argument;
          },
          [](const Store& s) { return s.address->type == Scalar::ptr && is_sound(s.access); },
          [](const Copy& s) {
            return have_types({s.to, s.from, s.size}, {Scalar::ptr, Scalar::ptr, Scalar::i64}) &&
                   is_sound(s.to_access) && is_sound(s.from_access);
          },
          [](const Fill& s) {
            return have_types({s.to, s.byte, s.size}, {Scalar::ptr, Scalar::u8, Scalar::i64}) &&
                   is_sound(s.access);
          },
          [](const Call& s) { return is_sound(s); },
          [](const Atomic& s) {
            return !s.previous->in_memory() && (!s.desired || s.desired->type == s.previous->scalar);
          },
          [](const If& s) { return is_integer(s.condition->type); },
          [](const Loop& s) { return s.condition && is_integer(s.condition->type); },
          [](const For& s) {
            return have_types({s.begin, s.end, s.step}, {Scalar::i64, Scalar::i64, Scalar::i64}) &&
                   !s.counter->in_memory() && !s.test == !s.cannot_wrap &&
                   !(s.test && s.schedule && s.schedule->is_parallel());
          },
          [&](const Goto& s) { return labels.contains(s.label); },
          [&](const Switch& s) {
            return labels.contains(s.otherwise) && std::ranges::all_of(s.cases, [&](const Switch::Case& c) {
                     return labels.contains(c.label);
                   });
          },
          [](const Fold& s) { return s.value->type == s.result->scalar; },
          [](const auto&) { return true; },
      },
      stmt.node);
}

/// Whether a back end can take the statement.
bool is_lowered(const Stmt& stmt, const Function& function) {
  if (const auto* exit = stmt.as<Return>())
    return !exit->value || exit->value->type == function.signature.result;
  if (const auto* loop = stmt.as<For>()) return !loop->test;
  return !stmt.is<Compute, Data, Fold>();
}

Fault broken(const Stmt& stmt, std::string_view origin, const std::string& what) {
  return {Kind::internal, stmt.where, "accsh made invalid code for '{}': {}", origin, what.substr(0, 400)};
}

}  // namespace

void verify(const Block& code, std::string_view origin) {
  std::set<std::uint32_t> labels;
  walk(code, [&](const Stmt& stmt) {
    const auto* label = stmt.as<Label>();
    if (label != nullptr && !labels.insert(label->number).second)
      throw broken(stmt, origin, "a label is defined twice");
  });
  walk(code, [&](const Stmt& stmt) {
    if (!is_sound(stmt, labels)) throw broken(stmt, origin, to_string(Block{stmt}));
    for_each_operand(stmt, [&](const Expr& expr) {
      if (any_node(expr, [](const Node& node) { return !is_sound(node); }))
        throw broken(stmt, origin, to_string(expr));
    });
  });
}

void verify(const Function& function) {
  verify(function.code(), function.name);
  walk(function.code(), [&](const Stmt& stmt) {
    if (!is_lowered(stmt, function)) throw broken(stmt, function.name, to_string(Block{stmt}));
  });
}

}  // namespace accsh::ir
