// Expressions (C11 6.5). Whether an operand is an lvalue is left to sema, so no prefix is read twice.

#include "grammar/literal.hpp"
#include "grammar/rules.hpp"

namespace accsh::grammar {
namespace {

const Expr* cast_expression(Parser& in);

// Primary expressions.

std::string_view name_of_value(Parser& in) {
  if (in.meaning(in.current()) == Meaning::type) {
    in.expected("an expression");
  }
  const Token& name = in.current();
  if (in.meaning(name) == Meaning::undeclared && in.context.environment.library.refusal(name.text())) {
    in.unknown_type(name);  // It reports why the library lacks the name.
  }
  return in.take().text();
}

struct Literal {
  static bool step(Parser& in, Expr::Node& node) {
    switch (in.kind()) {
      case tok::number: node = decode_number(in.take()); break;
      case tok::character: node = decode_character(in.take(), in.context.diagnostics); break;
      case tok::string: node = string_literal(in); break;
      case "true"_tok:
      case "false"_tok:
        node = IntegerLiteral{in.take().kind == "true"_tok ? 1U : 0U, BasicType::bool_};
        break;
      default: return false;
    }
    return true;
  }
};

struct AssociationRule : seq<sor<Is<"default">, Set<&Association::type, type_name>>, Expect<":">,
                             Set<&Association::value, assignment_expression>> {};
Association association(Parser& in) {
  return read<Association, AssociationRule>(in, {.where = in.current().where});
}

Designator first_member(Parser& in) {
  const Name member = identifier(in);
  return {member.where, member.text};
}

struct GenericRule : Make<Generic, Is<"_Generic">,
                          MustParens<Set<&Generic::control, assignment_expression>, Expect<",">,
                                     Commas<Add<&Generic::associations, association>>>> {};
struct VaArgRule
    : Make<VaArg, Is<"__builtin_va_arg">,
           MustParens<Set<&VaArg::list, assignment_expression>, Expect<",">, Set<&VaArg::type, type_name>>> {
};
struct OffsetofRule
    : Make<Offsetof, Is<"__builtin_offsetof">,
           MustParens<Set<&Offsetof::type, type_name>, Expect<",">, Add<&Offsetof::path, first_member>,
                      star<Before<".", "[">, Add<&Offsetof::path, designator>>>> {};
struct TypesCompatibleRule : Make<TypesCompatible, Is<"__builtin_types_compatible_p">,
                                  MustParens<Set<&TypesCompatible::left, type_name>, Expect<",">,
                                             Set<&TypesCompatible::right, type_name>>> {};

bool starts_statement_expression(Parser& in) {
  return in.kind() == "("_tok && in.following().kind == "{"_tok;
}

struct Primary
    : sor<Make<Identifier, When<starts_identifier>, Set<&Identifier::name, name_of_value>>, Literal,
          Make<StatementExpr, When<starts_statement_expression>, Parens<Set<&StatementExpr::block, block>>>,
          Make<NullPointer, Is<"nullptr">>, GenericRule, VaArgRule, OffsetofRule, TypesCompatibleRule> {};

/// An expression that is being read, and its first token, which may be a parenthesis.
struct Operand {
  const Token* first;
  const Expr* expr = nullptr;
};

/// `(name *)` can only be meant as a type.
void check_for_unknown_cast(Parser& in) {
  const Token& name = in.following();
  if (name.kind != tok::identifier || name.next->kind != "*"_tok) return;
  const Token* token = name.next;
  while (token->kind == "*"_tok) token = token->next;
  if (token->kind == ")"_tok && in.meaning(name) == Meaning::undeclared) in.unknown_type(name);
}

const Expr* primary_expression(Parser& in) {
  const Token& first = in.current();
  if (Expr::Node node; match<Primary>(in, node)) return in.make_expr(first, first.where, node);
  if (in.kind() != "("_tok) in.expected("an expression");
  check_for_unknown_cast(in);
  return read<Operand, Parens<Set<&Operand::expr, expression>>>(in, {&first}).expr;
}

// Postfix expressions.

/// Matches `Rules` with a new `Node`, whose member `base` is the operand so far, and which takes its place.
template <typename Node, auto base, typename... Rules>
struct Suffix {
  static bool step(Parser& in, Operand& operand) {
    Node node{};
    node.*base = operand.expr;
    if (!match<Rules...>(in, node)) return false;
    in.deepen();
    operand.expr = in.make_expr(*operand.first, operand.first->where, node);
    return true;
  }
};

/// `[index]` or `[lower:length]`, which differ only after the first expression.
struct Subscript {
  struct Bounds {
    const Expr* lower = nullptr;
    const Expr* length = nullptr;
    const Expr* stride = nullptr;
    bool has_colon = false;
  };
  static bool allows_colon(Parser& in) { return in.allows_subarrays; }
  using Colon = seq<When<allows_colon>, Mark<":", &Bounds::has_colon>,
                    opt<NotBefore<"]", ":">, Set<&Bounds::length, expression>>,
                    opt<Is<":">, opt<NotBefore<"]">, Set<&Bounds::stride, expression>>>>;

  static bool step(Parser& in, Operand& operand) {
    Bounds bounds;
    if (!match<Brackets<sor<Colon, seq<Set<&Bounds::lower, expression>, opt<Colon>>>>>(in, bounds))
      return false;
    in.deepen();
    const Expr::Node node =
        bounds.has_colon ? Expr::Node(Subarray{operand.expr, bounds.lower, bounds.length, bounds.stride})
                         : Expr::Node(Index{operand.expr, bounds.lower});
    operand.expr = in.make_expr(*operand.first, operand.first->where, node);
    return true;
  }
};

struct CallRule : Suffix<Call, &Call::callee,
                         Parens<opt<NotBefore<")">, Commas<Add<&Call::arguments, assignment_expression>>>>> {
};
struct MemberAccessRule : Suffix<Member, &Member::base, sor<Is<".">, Mark<"->", &Member::is_arrow>>,
                                 Set<&Member::member, identifier>> {};
struct StepRule : Suffix<Unary, &Unary::operand,
                         sor<Mark<"++", &Unary::op, UnaryOp::post_increment>,
                             Mark<"--", &Unary::op, UnaryOp::post_decrement>>> {};
struct Suffixes
    : star<Before<"[", "(", ".", "->", "++", "--">, sor<Subscript, CallRule, MemberAccessRule, StepRule>> {};

const Expr* with_suffixes(Parser& in, const Token& first, const Expr* expr) {
  return read<Operand, Suffixes>(in, {&first, expr}).expr;
}

// Unary and cast expressions.

bool starts_cast(Parser& in) { return in.kind() == "("_tok && starts_specifiers(in, in.following()); }

const TypeName* type_in_parens(Parser& in) {
  return read<Cast, Parens<Set<&Cast::type, type_name>>>(in).type;
}

const Expr* compound_literal(Parser& in, const Token& first, const TypeName* type) {
  const CompoundLiteral literal{type, initializer(in)};
  return with_suffixes(in, first, in.make_expr(first, first.where, literal));
}

const Expr* nested_operand(Parser& in) {
  const Parser::Nest nest(in);
  return cast_expression(in);
}

/// `sizeof` or `_Alignof`, of a type or of an expression.
template <Fixed keyword, typename OfType, UnaryOp op>
struct TypeQuery {
  static bool step(Parser& in, Expr::Node& node) {
    if (!in.accept(keyword.kind)) return false;
    if (!starts_cast(in)) {
      node = Unary{op, nested_operand(in)};
      return true;
    }
    const Token& first = in.current();
    const TypeName* type = type_in_parens(in);
    node = in.kind() == "{"_tok ? Expr::Node(Unary{op, compound_literal(in, first, type)})
                                : Expr::Node(OfType{type});
    return true;
  }
};

template <Fixed token, UnaryOp op>
using Prefix = Mark<token, &Unary::op, op>;

struct PrefixOperator
    : sor<Prefix<"-", UnaryOp::minus>, Prefix<"*", UnaryOp::dereference>, Prefix<"&", UnaryOp::address>,
          Prefix<"!", UnaryOp::logical_not>, Prefix<"++", UnaryOp::pre_increment>,
          Prefix<"--", UnaryOp::pre_decrement>, Prefix<"+", UnaryOp::plus>, Prefix<"~", UnaryOp::bit_not>,
          Prefix<"__real__", UnaryOp::real>, Prefix<"__imag__", UnaryOp::imag>> {};

const Expr* label_operand(Parser& in) {
  const Token& first = in.current();
  return in.make_expr(first, first.where, Identifier{identifier(in).text});
}

struct Prefixed : sor<Make<Unary, PrefixOperator, Set<&Unary::operand, nested_operand>>,
                      Make<Unary, Prefix<"&&", UnaryOp::label_address>, Set<&Unary::operand, label_operand>>,
                      TypeQuery<"sizeof", SizeofType, UnaryOp::size_of>,
                      TypeQuery<"_Alignof", AlignofType, UnaryOp::align_of>> {};

const Expr* cast_expression(Parser& in) {
  const Token& first = in.settle(in.current());
  if (first.kind >= tok::first_fixed) {
    if (Expr::Node node; match<Prefixed>(in, node)) return in.make_expr(first, first.where, node);
  }
  if (!starts_cast(in)) return with_suffixes(in, first, primary_expression(in));
  const TypeName* type = type_in_parens(in);
  if (in.kind() == "{"_tok) return compound_literal(in, first, type);
  const Cast cast{type, nested_operand(in)};
  return in.make_expr(first, first.where, cast);
}

// Infix operators, by precedence climbing.

struct Infix {
  int precedence = 0;  ///< Higher binds tighter; 0: not an operator.
  BinaryOp op = BinaryOp::comma;
};

constexpr int comma_precedence = 1;
constexpr int or_precedence = 2;

Infix infix(TokenKind kind) {
  switch (kind) {
    case ","_tok: return {comma_precedence, BinaryOp::comma};
    case "||"_tok: return {or_precedence, BinaryOp::logical_or};
    case "&&"_tok: return {3, BinaryOp::logical_and};
    case "|"_tok: return {4, BinaryOp::bit_or};
    case "^"_tok: return {5, BinaryOp::bit_xor};
    case "&"_tok: return {6, BinaryOp::bit_and};
    case "=="_tok: return {7, BinaryOp::equal};
    case "!="_tok: return {7, BinaryOp::not_equal};
    case "<"_tok: return {8, BinaryOp::less};
    case ">"_tok: return {8, BinaryOp::greater};
    case "<="_tok: return {8, BinaryOp::less_equal};
    case ">="_tok: return {8, BinaryOp::greater_equal};
    case "<<"_tok: return {9, BinaryOp::shift_left};
    case ">>"_tok: return {9, BinaryOp::shift_right};
    case "+"_tok: return {10, BinaryOp::add};
    case "-"_tok: return {10, BinaryOp::subtract};
    case "*"_tok: return {11, BinaryOp::multiply};
    case "/"_tok: return {11, BinaryOp::divide};
    case "%"_tok: return {11, BinaryOp::remainder};
    default: return {};
  }
}

const Expr* binary_expression(Parser& in, int loosest);

/// Reads all the operators of one precedence that follow `left`.
const Expr* chain(Parser& in, Operand left) {
  const int precedence = infix(in.kind()).precedence;
  in.deepen();
  Binary binary{left.expr};
  while (infix(in.kind()).precedence == precedence) {
    const Token& sign = in.take();
    const Parser::Nest nest(in);
    const Expr* right =
        precedence == comma_precedence ? assignment_expression(in) : binary_expression(in, precedence + 1);
    in.context.arena.append(binary.rest, {sign.where, infix(sign.kind).op, right});
  }
  return in.make_expr(*left.first, binary.rest.back().where, binary);
}

const Expr* binary_expression(Parser& in, int loosest) {
  const Token& first = in.current();
  const Expr* expr = cast_expression(in);
  while (infix(in.kind()).precedence >= loosest) expr = chain(in, {&first, expr});
  return expr;
}

struct Choices : seq<Is<"?">, opt<NotBefore<":">, Set<&Conditional::then, expression>>, Expect<":">,
                     Set<&Conditional::otherwise, constant_expression>> {};

const Expr* conditional_expression(Parser& in) {
  const Token& first = in.current();
  Conditional choice{binary_expression(in, or_precedence)};
  const Location where = in.current().where;
  if (!match<Choices>(in, choice)) return choice.condition;
  in.deepen();
  return in.make_expr(first, where, choice);
}

template <Fixed token, BinaryOp op>
using Compound = Mark<token, &Assign::op, op>;

struct AssignmentOperator : sor<Is<"=">, Compound<"+=", BinaryOp::add>, Compound<"-=", BinaryOp::subtract>,
                                Compound<"*=", BinaryOp::multiply>, Compound<"/=", BinaryOp::divide>,
                                Compound<"%=", BinaryOp::remainder>, Compound<"<<=", BinaryOp::shift_left>,
                                Compound<">>=", BinaryOp::shift_right>, Compound<"&=", BinaryOp::bit_and>,
                                Compound<"^=", BinaryOp::bit_xor>, Compound<"|=", BinaryOp::bit_or>> {};

}  // namespace

bool starts_identifier(Parser& in) { return in.kind() == tok::identifier; }

Name identifier(Parser& in) {
  if (!starts_identifier(in)) in.expected("a name");
  const Token& token = in.take();
  return {token.text(), token.where};
}

StringLiteral string_literal(Parser& in) {
  std::vector<const Token*> tokens;
  while (in.settle(in.current()).kind == tok::string) tokens.push_back(&in.take());
  if (tokens.empty()) in.expected("a string literal");
  return decode_strings(tokens, in.context.arena, in.context.diagnostics);
}

const Expr* constant_expression(Parser& in) {
  const Parser::Nest nest(in);
  return conditional_expression(in);
}

const Expr* assignment_expression(Parser& in) {
  const Parser::Nest nest(in);
  const Token& first = in.current();
  Assign assign{conditional_expression(in)};
  const Token& sign = in.current();
  if (!match<AssignmentOperator, Set<&Assign::value, assignment_expression>>(in, assign))
    return assign.target;
  assign.is_compound = sign.kind != "="_tok;
  in.deepen();
  return in.make_expr(first, sign.where, assign);
}

const Expr* expression(Parser& in) {
  const Token& first = in.current();
  const Expr* expr = assignment_expression(in);
  if (in.kind() != ","_tok) return expr;
  const Parser::Nest nest(in);
  return chain(in, {&first, expr});
}

}  // namespace accsh::grammar
