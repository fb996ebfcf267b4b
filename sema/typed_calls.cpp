#include "sema/typed_calls.hpp"

#include <bit>

#include "ir/build.hpp"
#include "sema/calls.hpp"
#include "sema/conversions.hpp"
#include "sema/expressions.hpp"
#include "support/argument_type.hpp"

namespace accsh::sema {
namespace {

using Passing = ArgumentType::Form;

/// The `ArgumentType` and the extents of `type`; nothing unless it leads to numbers.
std::vector<ir::Expr> describe(const Type* type) {
  ArgumentType described;
  if (is_array(type) && is_complete(type) && !is_pointer(type->element)) {
    described.form = Passing::array;
  } else if (is_array(type) || is_pointer(type)) {
    type = type->element;
    described.form = is_pointer(type) ? Passing::indirect : Passing::pointer;
    if (is_pointer(type)) type = type->element;
  }
  std::vector<ir::Expr> words(1);
  for (; is_array(type) && is_complete(type); type = type->element) words.push_back(length_of(type));
  if (!is_arithmetic(type)) return {};
  described.element = type->scalar;
  described.is_bool = type->kind == TypeKind::boolean;
  described.is_plain_char = type->rank == ir::Rank::plain_char;
  described.extents = static_cast<std::uint32_t>(words.size() - 1);
  words.front() = ir::i64(std::bit_cast<std::int64_t>(described));
  return words;
}

}  // namespace

bool needs_argument_types(const ir::Builtin& builtin) {
  return builtin.is_variadic && builtin.name.starts_with("accsh_");
}

Operand lower_typed_call(Context& cx, std::string_view name, const grammar::Call& call, Use use) {
  const Type* word = cx.types.of(Scalar::i64);
  const std::size_t named = cx.library.find(name)->signature.parameters.size();
  std::vector<Value> arguments;
  std::vector<Value> types;
  for (const grammar::Expr* argument : call.arguments) {
    const Location where = grammar::start(*argument);
    const Operand operand = lower(cx, *argument);
    // The prototype checks the others, and one of them may be NULL.
    const std::vector<ir::Expr> words = describe(arguments.size() < named ? word : operand.type);
    if (words.empty()) {
      throw Fault(Kind::type, where,
                  "'{}' takes numbers, strings and arrays of numbers, but argument {} has the type {}", name,
                  arguments.size() + 1, quoted(operand.type));
    }
    for (const ir::Expr& each : words) types.push_back({word, each});
    Value value = value_of(cx, operand, where);
    if (is_scalar(value.type) && !is_null_constant(value)) value.expr = cx.out().spill(value.expr);
    arguments.push_back(value);
  }
  types.push_back({word, ir::i64(std::ssize(arguments))});
  arguments.insert(arguments.end(), types.begin(), types.end());
  return call_library(cx, name, std::move(arguments), grammar::start(*call.callee), use);
}

}  // namespace accsh::sema
