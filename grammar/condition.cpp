#include "grammar/condition.hpp"

#include <compare>
#include <limits>

#include "grammar/productions.hpp"

namespace accsh::grammar {
namespace {

/// An `intmax_t` or a `uintmax_t`.
struct Value {
  std::uint64_t bits = 0;
  bool is_unsigned = false;

  [[nodiscard]] std::int64_t as_signed() const { return static_cast<std::int64_t>(bits); }
  [[nodiscard]] bool is_negative() const { return !is_unsigned && as_signed() < 0; }
};

Value truth(bool holds) { return {holds ? 1U : 0U}; }

Value shift(Value value, Value count, bool is_left) {
  constexpr std::uint64_t width = 64;
  const std::uint64_t distance = count.is_negative() ? -count.bits : count.bits;
  if (is_left != count.is_negative())
    return {distance < width ? value.bits << distance : 0, value.is_unsigned};
  const std::uint64_t sign = value.is_negative() ? ~std::uint64_t{0} : 0;
  return {sign ^ (distance < width ? (value.bits ^ sign) >> distance : 0), value.is_unsigned};
}

Value divide(Value left, Value right, bool wants_quotient) {
  const bool is_unsigned = left.is_unsigned || right.is_unsigned;
  if (right.bits == 0) return {0, is_unsigned};
  if (is_unsigned) return {wants_quotient ? left.bits / right.bits : left.bits % right.bits, true};
  if (right.as_signed() == -1) return {wants_quotient ? -left.bits : 0};
  return {static_cast<std::uint64_t>(wants_quotient ? left.as_signed() / right.as_signed()
                                                    : left.as_signed() % right.as_signed())};
}

Value apply(BinaryOp op, Value left, Value right) {
  const bool is_unsigned = left.is_unsigned || right.is_unsigned;
  const auto order = is_unsigned ? left.bits <=> right.bits : left.as_signed() <=> right.as_signed();
  switch (op) {
    case BinaryOp::multiply: return {left.bits * right.bits, is_unsigned};
    case BinaryOp::divide: return divide(left, right, true);
    case BinaryOp::remainder: return divide(left, right, false);
    case BinaryOp::add: return {left.bits + right.bits, is_unsigned};
    case BinaryOp::subtract: return {left.bits - right.bits, is_unsigned};
    case BinaryOp::shift_left: return shift(left, right, true);
    case BinaryOp::shift_right: return shift(left, right, false);
    case BinaryOp::less: return truth(std::is_lt(order));
    case BinaryOp::greater: return truth(std::is_gt(order));
    case BinaryOp::less_equal: return truth(std::is_lteq(order));
    case BinaryOp::greater_equal: return truth(std::is_gteq(order));
    case BinaryOp::equal: return truth(std::is_eq(order));
    case BinaryOp::not_equal: return truth(std::is_neq(order));
    case BinaryOp::bit_and: return {left.bits & right.bits, is_unsigned};
    case BinaryOp::bit_xor: return {left.bits ^ right.bits, is_unsigned};
    case BinaryOp::bit_or: return {left.bits | right.bits, is_unsigned};
    case BinaryOp::logical_and: return truth(left.bits != 0 && right.bits != 0);
    case BinaryOp::logical_or: return truth(left.bits != 0 || right.bits != 0);
    case BinaryOp::comma: break;
  }
  return right;
}

/// An operand that is not `is_live` is skipped by `&&`, `||` or `?:`: it has a type, but cannot fail.
Value evaluate(const Expr& expr, bool is_live);

Value evaluate_binary(const Binary& binary, bool is_live) {
  Value value = evaluate(*binary.first, is_live);
  for (const auto& [where, op, operand] : binary.rest) {
    const bool is_decided = op == (value.bits == 0 ? BinaryOp::logical_and : BinaryOp::logical_or);
    const Value right = evaluate(*operand, is_live && !is_decided);
    if (is_live && right.bits == 0 && (op == BinaryOp::divide || op == BinaryOp::remainder)) {
      throw Fault(Kind::preprocessor, where, "this condition divides by zero");
    }
    value = apply(op, value, right);
  }
  return value;
}

Value evaluate_conditional(const Conditional& choice, bool is_live) {
  const Value condition = evaluate(*choice.condition, is_live);
  const bool holds = condition.bits != 0;
  const Value then = choice.then != nullptr ? evaluate(*choice.then, is_live && holds) : condition;
  const Value otherwise = evaluate(*choice.otherwise, is_live && !holds);
  return {holds ? then.bits : otherwise.bits, then.is_unsigned || otherwise.is_unsigned};
}

Value evaluate(const Expr& expr, bool is_live) {
  if (const auto* literal = std::get_if<IntegerLiteral>(&expr.node)) {
    const bool is_unsigned = expr.first->text().find_first_of("uU") != std::string_view::npos ||
                             literal->value > std::numeric_limits<std::int64_t>::max();
    return {literal->value, is_unsigned && expr.first->kind == tok::number};
  }
  if (const auto* binary = std::get_if<Binary>(&expr.node)) return evaluate_binary(*binary, is_live);
  if (const auto* choice = std::get_if<Conditional>(&expr.node))
    return evaluate_conditional(*choice, is_live);
  if (const auto* unary = std::get_if<Unary>(&expr.node)) {
    const Value operand = evaluate(*unary->operand, is_live);
    switch (unary->op) {
      case UnaryOp::plus: return operand;
      case UnaryOp::minus: return {-operand.bits, operand.is_unsigned};
      case UnaryOp::bit_not: return {~operand.bits, operand.is_unsigned};
      case UnaryOp::logical_not: return truth(operand.bits == 0);
      default: break;
    }
  }
  throw Fault(Kind::preprocessor, expr.where, "the preprocessor computes only with integers, not with '{}'",
              spelling(expr));
}

}  // namespace

bool evaluate_condition(Context& context, std::vector<Token> tokens) {
  Symbols& symbols = context.environment.symbols;
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    Token& token = tokens[i];
    if (!token.is_word()) continue;
    if (i + 1 < tokens.size() && tokens[i + 1].kind == "("_tok) {
      throw Fault(Kind::preprocessor, token.where, "'{}' is not a macro, so a condition cannot call it",
                  token.text());
    }
    token = symbols.token(token.text() == "true" ? "1" : "0", tok::number, token.where);
  }
  Token line_end = symbols.end(tokens.back().where);
  line_end.kind = tok::directive_end;
  tokens.push_back(line_end);
  tokens.push_back(symbols.end(line_end.where));
  for (std::size_t i = 0; i < tokens.size(); ++i)
    tokens[i].next = &tokens[std::min(i + 1, tokens.size() - 1)];

  Parser parser(context, Layer::program, tokens.data());
  try {
    const Expr* condition = expression(parser);
    if (parser.kind() != tok::directive_end) parser.expected("an operator");
    return evaluate(*condition, true).bits != 0;
  } catch (Fault& fault) {
    if (fault.diagnostic.kind == Kind::syntax) fault.diagnostic.kind = Kind::preprocessor;
    throw;
  }
}

}  // namespace accsh::grammar
