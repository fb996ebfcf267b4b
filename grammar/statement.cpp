// Statements (C11 6.8), and the top level of a script, where they may stand too.
#include "grammar/rules.hpp"

namespace accsh::grammar {
namespace {

const Stmt* empty_statement(Parser& in) { return in.make(Stmt{in.current().where, Empty{}}); }

// Labels.

/// `name:` is a label even if the name is a typedef's.
bool starts_named_label(Parser& in) { return starts_identifier(in) && in.following().kind == ":"_tok; }
bool starts_label(Parser& in) {
  return in.kind() == "case"_tok || in.kind() == "default"_tok || starts_named_label(in);
}

std::string_view label_name(Parser& in) { return identifier(in).text; }

struct CaseRule : seq<Is<"case">, Set<&Label::value, constant_expression>,
                      opt<Is<"...">, Set<&Label::last, constant_expression>>> {};

Label label(Parser& in) {
  return read<Label, sor<CaseRule, Is<"default">, Set<&Label::name, label_name>>, Expect<":">>(
      in, {in.current().where});
}

const Stmt* after_labels(Parser& in) {
  return in.kind() == "}"_tok || starts_declaration(in) ? empty_statement(in) : statement(in);
}

struct LabeledRule : Make<Labeled, peg::plus<When<starts_label>, Add<&Labeled::labels, label>>,
                          Set<&Labeled::body, after_labels>> {};

// Blocks.

/// A declaration or a statement; null if it has an error, which has been reported.
const Stmt* item(Parser& in) {
  Token& first = in.current();
  try {
    return !starts_label(in) && starts_declaration(in) ? declaration(in) : statement(in);
  } catch (const Fault& fault) {
    if (!recover(in, first, fault)) throw;
    return nullptr;
  }
}

bool is_before_item(Parser& in) { return in.kind() != "}"_tok && in.kind() != tok::end; }
Location here(Parser& in) { return in.current().where; }

struct BlockRule
    : Make<Block,
           Braces<Scoped<star<When<is_before_item>, Add<&Block::items, item>>>, Set<&Block::end, here>>> {};

// Selection and iteration.

/// The body of an `if` or a loop.
const Stmt* body(Parser& in) {
  const Stmt* result = statement(in);
  const auto* directive = std::get_if<DirectiveStmt>(&result->node);
  if (directive != nullptr && directive->body == nullptr) {
    in.context.diagnostics.warning(
        Kind::directive, directive->directive->where,
        "'{}' takes no statement, so it is the whole body here; use braces to include more",
        directive->directive->name);
  }
  return result;
}

template <auto member>
using Condition = MustParens<Set<member, expression>>;

Branch branch(Parser& in) {
  return read<Branch, Is<"if">, Condition<&Branch::condition>, Set<&Branch::body, body>>(in, {here(in)});
}

struct IfRule : Make<If, Before<"if">,
                     Scoped<list<Add<&If::branches, branch>, seq<Is<"else">, Before<"if">>>,
                            opt<Is<"else">, Set<&If::otherwise, body>>>> {};
struct SwitchRule : Make<Switch, Is<"switch">, Scoped<Condition<&Switch::value>, Set<&Switch::body, body>>> {
};
struct WhileRule : Make<While, Is<"while">, Scoped<Condition<&While::condition>, Set<&While::body, body>>> {};
struct DoRule : Make<DoWhile, Is<"do">, Set<&DoWhile::body, body>, Expect<"while">,
                     Condition<&DoWhile::condition>, Expect<";">> {};

const Stmt* for_init(Parser& in) {
  if (starts_declaration(in)) return declaration(in);
  const Token& first = in.current();
  return in.make(Stmt{first.where, read<ExprStmt, Set<&ExprStmt::expr, expression>, Expect<";">>(in),
                      first.may_contract});
}

struct ForHead : MustParens<sor<Is<";">, Set<&For::init, for_init>>,
                            opt<NotBefore<";">, Set<&For::condition, expression>>, Expect<";">,
                            opt<NotBefore<")">, Set<&For::step, expression>>> {};
struct ForRule : Make<For, Is<"for">, Scoped<ForHead, Set<&For::body, body>>> {};

// The rest.

Name goto_target(Parser& in) {
  if (in.kind() == "*"_tok)
    throw Fault(Kind::unsupported, here(in), "a computed 'goto' is not supported; use a 'switch'");
  return identifier(in);
}

struct JumpRule : seq<sor<Make<Return, Is<"return">, opt<NotBefore<";">, Set<&Return::value, expression>>>,
                          Make<Break, Is<"break">>, Make<Continue, Is<"continue">>,
                          Make<Goto, Is<"goto">, Set<&Goto::label, goto_target>>>,
                      Expect<";">> {};

void end_expression(Parser& in, ExprStmt& statement) {
  statement.is_result = in.kind() == tok::end && in.context.mode == Mode::repl && in.is_at_file_scope();
  if (!statement.is_result) in.expect(";"_tok);
}

bool starts_directive(Parser& in) { return in.kind() == tok::directive_begin; }
void directive(Parser& in, Stmt::Node& node) { node = directive_statement(in); }

void assembly(Parser& in, Stmt::Node& node) { node = assembly_statement(in); }

void refuse_misplaced(Parser& in, Stmt::Node& /*node*/) {
  if (in.kind() == "else"_tok)
    throw Fault(Kind::syntax, here(in),
                "this 'else' follows no 'if'; are braces missing, or is a ';' too many?");
  if (!is_before_item(in)) in.expected("a statement");
  if (starts_type_name(in))
    throw Fault(Kind::syntax, here(in), "a declaration cannot stand here; put braces around it and its uses");
}

struct StatementRule
    : sor<BlockRule, IfRule, ForRule, JumpRule, WhileRule, DoRule, SwitchRule, LabeledRule,
          Make<Empty, Is<";">>, seq<When<starts_directive>, Do<directive>>,
          seq<When<starts_assembly>, Do<assembly>>,
          seq<Do<refuse_misplaced>, Make<ExprStmt, Set<&ExprStmt::expr, expression>, Do<end_expression>>>> {};

}  // namespace

const Stmt* statement(Parser& in) {
  const Parser::Nest nest(in);
  skip_attributes(in);
  if (!starts_named_label(in)) in.settle(in.current());
  const Token& first = in.current();
  return in.make(Stmt{first.where, read<Stmt::Node, StatementRule>(in), first.may_contract});
}

const Stmt* block(Parser& in) {
  const Parser::Nest nest(in);
  const Location where = here(in);
  return in.make(Stmt{where, read<Stmt::Node, sor<BlockRule, Expect<"{">>>(in)});
}

std::vector<const Stmt*> translation_unit(Parser& in) {
  std::vector<const Stmt*> items;
  while (is_before_item(in)) items.push_back(item(in));
  if (in.kind() != tok::end) throw Fault(Kind::syntax, here(in), "this '}}' closes nothing");
  return items;
}

}  // namespace accsh::grammar
