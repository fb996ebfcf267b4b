// Declarations, initialisers and function definitions (C11 6.7, 6.7.9, 6.9.1).
#include <algorithm>

#include "grammar/rules.hpp"

namespace accsh::grammar {
namespace {

// Initialisers.

std::string_view member_name(Parser& in) { return identifier(in).text; }

struct DesignatorRule : sor<seq<Is<".">, Set<&Designator::member, member_name>>,
                            Brackets<Set<&Designator::index, constant_expression>,
                                     opt<Is<"...">, Set<&Designator::last, constant_expression>>>> {};

struct Designation
    : seq<peg::plus<Before<".", "[">, Add<&InitializerItem::designators, designator>>, Expect<"=">> {};

InitializerItem initializer_item(Parser& in) {
  return read<InitializerItem, opt<Designation>, Set<&InitializerItem::value, initializer>>(in);
}

struct InitializerRule : sor<BracedItems<Add<&Initializer::items, initializer_item>>,
                             Set<&Initializer::expr, assignment_expression>> {};

// Declarations.

std::string_view assertion_message(Parser& in) { return string_literal(in).bytes; }

struct StaticAssertRule : Make<StaticAssert, Is<"_Static_assert">,
                               MustParens<Set<&StaticAssert::condition, constant_expression>,
                                          opt<Is<",">, Set<&StaticAssert::message, assertion_message>>>,
                               Expect<";">> {};

/// A name is in scope from the end of its declarator, so within its own initialiser (C11 6.2.1).
Declarator declared(Parser& in, const Specifiers& specifiers) {
  const Declarator result = declarator(in, Naming::required);
  in.declare(result.name.text, specifiers.storage == Storage::typedef_ ? Meaning::type : Meaning::ordinary);
  return result;
}

void add_initialized(Parser& in, Declaration& declaration, const Declarator& declarator) {
  using Value = opt<Is<"=">, Set<&InitDeclarator::initializer, initializer>>;
  in.context.arena.append(declaration.declarators, read<InitDeclarator, Value>(in, {declarator}));
}

void next_declarator(Parser& in, Declaration& declaration) {
  add_initialized(in, declaration, declared(in, *declaration.specifiers));
}

InitDeclarator member_declarator(Parser& in) {
  using Width = opt<Is<":">, Set<&InitDeclarator::bit_width, constant_expression>,
                    Within<&InitDeclarator::declarator, AttributesOf<&Declarator::attributes>>>;
  const bool is_unnamed = in.kind() == ":"_tok;
  return read<InitDeclarator, Width>(
      in, {is_unnamed ? Declarator{{"", in.current().where}} : declarator(in, Naming::required)});
}

const Specifiers* member_specifiers(Parser& in) {
  if (!starts_type_name(in) && !starts_attribute(in)) {
    if (starts_identifier(in)) in.unknown_type(in.current());
    in.expected("a member's type");
  }
  return specifiers(in, Naming::required);
}

// As in gcc, the last member needs no semicolon.
struct MemberRule : Make<Declaration, Set<&Declaration::specifiers, member_specifiers>,
                         opt<NotBefore<";", "}">, Commas<Add<&Declaration::declarators, member_declarator>>>,
                         sor<Before<"}">, Expect<";">>> {};

// Function definitions.

const FunctionReturning* function_of(const Declarator& declarator) {
  return declarator.derivations.empty() ? nullptr
                                        : std::get_if<FunctionReturning>(&declarator.derivations.back().node);
}

bool starts_body(Parser& in, const FunctionReturning& function) {
  return in.kind() == "{"_tok ||
         (!function.has_prototype && !function.parameters.empty() && starts_type_name(in));
}

/// Reads the declarations between an old-style list of names and the body, and gives the typed parameters.
std::span<const Parameter> old_style_parameters(Parser& in, std::span<const Parameter> names) {
  std::vector<Parameter> parameters(names.begin(), names.end());
  while (starts_type_name(in)) {
    const Specifiers* shared = specifiers(in, Naming::required);
    do {
      const Declarator typed = declarator(in, Naming::required);
      const auto found = std::ranges::find(parameters, typed.name.text,
                                           [](const Parameter& p) { return p.declarator.name.text; });
      if (found == parameters.end() || found->specifiers != names[found - parameters.begin()].specifiers) {
        throw Fault(Kind::syntax, typed.name.where,
                    "'{}' is not a parameter that still needs a type; is a ';' missing before it?",
                    typed.name.text);
      }
      *found = {shared, typed};
    } while (in.accept(","_tok));
    in.expect(";"_tok);
  }
  std::span<const Parameter> kept;
  for (const Parameter& parameter : parameters) in.context.arena.append(kept, parameter);
  return kept;
}

FunctionDefinition function_definition(Parser& in, const Specifiers* specifiers, Declarator declarator) {
  if (!in.is_at_file_scope()) {
    in.has_given_up = true;
    throw Fault(Kind::syntax, declarator.name.where,
                "'{}' is defined inside a block; move it out, or is a '}}' missing before it?",
                declarator.name.text);
  }
  const Parser::Scope scope(in);
  FunctionReturning function = *function_of(declarator);
  for (const Parameter& parameter : function.parameters)
    in.declare(parameter.declarator.name.text, Meaning::ordinary);
  if (!function.has_prototype) {
    function.parameters = old_style_parameters(in, function.parameters);
    std::span<const Derivation> derivations;
    for (Derivation derivation : declarator.derivations) {
      if (derivations.size() + 1 == declarator.derivations.size()) derivation.node = function;
      in.context.arena.append(derivations, derivation);
    }
    declarator.derivations = derivations;
  }
  return {specifiers, in.make(declarator), block(in)};
}

Stmt::Node declaration_or_definition(Parser& in) {
  Declaration declaration{specifiers(in, Naming::required)};
  if (in.accept(";"_tok)) return declaration;
  const Declarator first = declared(in, *declaration.specifiers);
  if (const FunctionReturning* function = function_of(first);
      function != nullptr && starts_body(in, *function)) {
    return function_definition(in, declaration.specifiers, first);
  }
  add_initialized(in, declaration, first);
  return read<Declaration, star<Is<",">, Do<next_declarator>>, Expect<";">>(in, declaration);
}

/// At file scope `f();` is a call, but `f() {` and `f(a) int a;` start a function that returns `int`.
bool starts_untyped_definition(Parser& in) {
  if (!in.is_at_file_scope() || !starts_identifier(in) || in.following().kind != "("_tok) return false;
  Token* after = after_brackets(&in.following());
  if (after == nullptr) return false;
  if (after->kind == "{"_tok) return true;
  const Token* token = &in.following();
  while (token->next->kind == tok::identifier && token->next->next->kind == ","_tok)
    token = token->next->next;
  const bool has_only_names = token->next->kind == tok::identifier && token->next->next->next == after;
  return has_only_names && in.meaning(*token->next) != Meaning::type && starts_specifiers(in, *after);
}

/// `name x` and `name *x = ...` can only be meant as declarations.
bool starts_with_unknown_type(Parser& in) {
  if (!starts_identifier(in) || in.meaning(in.current()) != Meaning::undeclared) return false;
  const Token* name = &in.following();
  if (name->kind == tok::identifier) return !name->starts_line;
  while (name->kind == "*"_tok) name = name->next;
  if (name->kind != tok::identifier) return false;
  const TokenKind after = name->next->kind;
  // A host program may bind variables that the reader never sees, and `a * b` is a fair question in the REPL.
  return after == "="_tok || (in.context.mode == Mode::file && in.meaning(*name) == Meaning::undeclared &&
                              (after == ";"_tok || after == ","_tok || after == "("_tok || after == "["_tok));
}

}  // namespace

Designator designator(Parser& in) { return read<Designator, DesignatorRule>(in, {in.current().where}); }

const Initializer* initializer(Parser& in) {
  const Parser::Nest nest(in);
  return in.make(read<Initializer, InitializerRule>(in, {in.settle(in.current()).where}));
}

bool starts_declaration(Parser& in) {
  if (starts_untyped_definition(in)) return true;
  Token& first = *after_attributes(&in.current());
  return starts_specifiers(in, first) || first.kind == "_Static_assert"_tok || starts_with_unknown_type(in);
}

const Stmt* declaration(Parser& in) {
  Stmt result{.where = in.current().where, .may_contract = in.current().may_contract};
  if (!match<StaticAssertRule>(in, result.node)) result.node = declaration_or_definition(in);
  return in.make(result);
}

const Stmt* member_declaration(Parser& in) {
  const Location where = in.settle(in.current()).where;
  return in.make(Stmt{where, read<Stmt::Node, sor<StaticAssertRule, MemberRule>>(in)});
}

}  // namespace accsh::grammar
