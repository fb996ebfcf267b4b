// The arguments of clauses. Words are matched by spelling, as some are keywords of C and most are not.
#include <algorithm>
#include <array>
#include <utility>

#include "grammar/rules.hpp"

namespace accsh::grammar {
namespace {

struct ClauseReading {
  const ClauseForm& form;
  Clause clause;
};

/// The form's own copy of a word that stands before a colon.
std::string_view known_prefix(const ClauseForm& form, Name name) {
  const std::vector<std::string_view> known = prefixes_of(form);
  if (const auto found = std::ranges::find(known, name.text); found != known.end()) return *found;
  std::string advice = did_you_mean(name.text, known);
  if (advice.empty() && !known.empty()) advice = fmt::format("; it takes {}", form.prefixes);
  if (advice.empty() && form.shape == Shape::variables) advice = "; a subarray is written 'a[first:length]'";
  throw Fault(Kind::directive, name.where, "'{}:' is not a modifier of '{}'{}", name.text, form.name, advice);
}

Argument plain_value(Parser& in) { return {.where = in.current().where, .expr = assignment_expression(in)}; }

bool takes_part(const ClauseForm& form, const Token& name) {
  return name.next->kind == "("_tok &&
         form.prefixes.find(fmt::format("{}()", name.text())) != std::string_view::npos;
}

/// Whether words and then a colon come next. Given a form, commas and its modifiers with arguments may too.
bool starts_prefix(Parser& in, const ClauseForm* form = nullptr) {
  const Token* token = &in.current();
  if (!token->is_word()) return false;
  while (token != nullptr && (token->is_word() || (form != nullptr && token->kind == ","_tok)))
    token = form != nullptr && takes_part(*form, *token) ? after_brackets(token->next) : token->next;
  return token != nullptr && token->kind == ":"_tok;
}

/// `[type] name = begin : end [: step]`
Clause iterator(Parser& in) {
  const TypeName* type = nullptr;
  if (in.following().kind != "="_tok)
    type = in.make(TypeName{specifiers(in, Naming::required), {{{}, in.current().where}}});
  const Name name = identifier(in);
  in.declare(name.text, Meaning::ordinary);
  using Bound = Add<&Clause::arguments, plain_value>;
  Clause range = read<Clause, Expect<"=">, Bound, Expect<":">, Bound,
                      opt<Is<":">, Set<&Clause::step, assignment_expression>>>(in, {name.where, name.text});
  if (type != nullptr) in.context.arena.append(range.arguments, {.where = name.where, .type = type});
  return range;
}

bool accept_star(Parser& in) {
  const TokenKind after = in.following().kind;
  return (after == ","_tok || after == ")"_tok) && in.accept("*"_tok);
}

Argument word_argument(Parser& in) {
  return {.where = in.current().where, .word = accept_star(in) ? "*" : word(in).text};
}

/// A name, and what it has in parentheses.
Clause part(Parser& in) {
  const Name name = word(in);
  const Clause head{name.where, name.text};
  if (name.text == "iterator") return read<Clause, Parens<Commas<Add<&Clause::parts, iterator>>>>(in, head);
  if (name.text == "mapper") return read<Clause, Parens<Add<&Clause::arguments, word_argument>>>(in, head);
  return read<Clause, opt<Parens<Add<&Clause::arguments, plain_value>>>>(in, head);
}

/// An allocator may stand for `allocator(...)` itself.
Clause allocator_part(Parser& in) {
  return read<Clause, Add<&Clause::arguments, plain_value>>(in, {in.current().where, "allocator"});
}

void modifier(Parser& in, ClauseReading& reading) {
  Clause& clause = reading.clause;
  if (takes_part(reading.form, in.current())) return in.context.arena.append(clause.parts, part(in));
  if (clause.name == "allocate") return in.context.arena.append(clause.parts, allocator_part(in));
  const Name name = word(in);
  in.context.arena.append(clause.modifiers, {known_prefix(reading.form, name), name.where});
}

struct Modifiers {
  static bool step(Parser& in, ClauseReading& reading) {
    return !starts_prefix(in, &reading.form) ||
           match<star<NotBefore<":">, Do<modifier>, opt<Is<",">>>, Is<":">>(in, reading);
  }
};

std::string_view label(Parser& in, const ClauseForm& form) {
  if (!starts_prefix(in)) return {};
  const Name first = word(in);
  std::string text(first.text);
  while (!in.accept(":"_tok)) text.append(" ").append(word(in).text);
  return known_prefix(form, {text, first.where});
}

void value(Parser& in, ClauseReading& reading) {
  Argument argument{in.current().where, label(in, reading.form)};
  if (reading.form.shape == Shape::sizes && accept_star(in)) {
    argument.word = "*";
  } else {
    argument.expr = assignment_expression(in);
  }
  in.context.arena.append(reading.clause.arguments, argument);
  // wait(devnum: d : queues: a, b)
  if (argument.label == "devnum" && reading.clause.arguments.size() == 1) {
    in.expect(":"_tok);
    value(in, reading);
  }
}

Argument variable(Parser& in) {
  if (in.kind() == ")"_tok || in.kind() == ","_tok) in.expected("a variable");
  const bool outer = std::exchange(in.allows_subarrays, true);
  const Argument argument{.where = in.current().where, .expr = assignment_expression(in)};
  in.allows_subarrays = outer;
  return argument;
}

/// `source` stands alone, or has only the colon.
struct Source {
  static bool step(Parser& in, ClauseReading& reading) {
    const Token& first = in.current();
    if (first.text() != "source" || reading.form.prefixes.find("source") == std::string_view::npos)
      return false;
    if ((first.next->kind == ":"_tok ? first.next->next : first.next)->kind != ")"_tok) return false;
    modifier(in, reading);
    in.accept(":"_tok);
    return true;
  }
};

bool is_call_of(Parser& in, std::string_view name) {
  return in.current().text() == name && in.following().kind == "("_tok;
}

/// For a C variable `val(x)` means what `x` does, and `step(2)` what `2` does.
void linear_list(Parser& in, Clause& clause) {
  using List = Commas<Add<&Clause::arguments, variable>>;
  const bool is_linear = clause.name == "linear";
  if (is_linear && is_call_of(in, "val")) {
    in.take();
    match<Parens<List>>(in, clause);
  } else {
    match<List>(in, clause);
  }
  if (!in.accept(":"_tok)) return;
  do {
    const TokenKind after = in.following().kind;
    if (is_linear && in.current().text() == "val" && (after == ","_tok || after == ")"_tok)) {
      in.take();
      continue;
    }
    if (is_linear && is_call_of(in, "step")) in.take();
    clause.step = assignment_expression(in);
  } while (is_linear && in.accept(","_tok));
}

Argument directive_words(Parser& in) {
  const Argument first = word_argument(in);
  while (in.current().is_word()) in.take();
  return first;
}

Argument type_argument(Parser& in) { return {.where = in.current().where, .type = type_name(in)}; }

void mapped_type(Parser& in, Clause& clause) {
  const Location where = in.current().where;
  clause.op = {"default", where};
  if (in.following().kind == ":"_tok) {
    clause.op = word(in);
    in.take();
  }
  const TypeName* type = in.make(TypeName{specifiers(in, Naming::required), {{{}, where}}});
  in.context.arena.append(clause.arguments, {.where = where, .word = identifier(in).text, .type = type});
}

void private_initializer(Parser& in, Clause& clause) {
  if (in.current().text() != "omp_priv" || in.following().kind != "="_tok)
    return in.context.arena.append(clause.arguments, plain_value(in));
  in.take();
  in.take();
  clause.initializer = grammar::initializer(in);
}

void reduction_modifier(Parser& in, ClauseReading& reading) {
  if (!in.current().is_word() || in.following().kind != ","_tok || reading.form.prefixes.empty()) return;
  modifier(in, reading);
  in.take();
}

/// Sema knows which names a program has declared as operators.
Name reduction_operator(Parser& in, bool allows_names) {
  constexpr auto operators =
      std::to_array<std::string_view>({"+", "*", "max", "min", "&", "|", "^", "&&", "||", "-"});
  const Token& token = in.current();
  const bool is_name = allows_names && token.is_word() && in.following().kind == ":"_tok;
  if (!is_name && std::ranges::find(operators, token.text()) == operators.end()) {
    // With its colon, '%' makes a digraph.
    const std::string_view sign = token.text() == "%:" ? "%" : token.text();
    if (sign != "%" && in.following().kind != ":"_tok && in.following().kind != ";"_tok) {
      in.expected("an operator and ':', as in 'reduction(+:sum)',");
    }
    const std::string advice =
        sign == "%" ? "; did you mean '^', exclusive or?" : did_you_mean(sign, operators);
    throw Fault(Kind::directive, token.where, "'{}' is not a reduction operator{}", sign, advice)
        .note({}, "the operators are + * max min & | ^ && ||");
  }
  in.take();
  // A common slip, and one whose meaning is plain.
  if (in.accept(";"_tok)) {
    in.context.diagnostics.warning(Kind::directive, in.position.previous->where,
                                   "this ';' is read as ':', which is what follows a reduction's operator");
  } else {
    in.expect(":"_tok);
  }
  return {token.text(), token.where};
}

template <Shape shape, typename... Rules>
struct OfShape {
  static bool step(Parser& in, ClauseReading& reading) {
    return reading.form.shape == shape && match<Rules...>(in, reading);
  }
};

template <typename... Rules>
using InClause = Within<&ClauseReading::clause, Rules...>;
template <auto production>
using Next = Add<&Clause::arguments, production>;

using Variant = opt<NotBefore<")">, Set<&Clause::variant, directive_variant>>;

/// Only OpenACC's `reduction` has no modifiers, and no names but `max` and `min`.
struct Operator {
  static bool step(Parser& in, ClauseReading& reading) {
    const bool is_openacc = reading.form.name == "reduction" && reading.form.prefixes.empty();
    reading.clause.op = reduction_operator(in, !is_openacc);
    return true;
  }
};

struct Arguments
    : Parens<sor<
          OfShape<Shape::variables, sor<Source, seq<Modifiers, InClause<Commas<Next<variable>>>>>>,
          OfShape<Shape::stepped, InClause<Do<linear_list>>>,
          OfShape<Shape::reduction, Do<reduction_modifier>, Operator, InClause<Commas<Next<variable>>>>,
          OfShape<Shape::words, Modifiers, InClause<Commas<Next<word_argument>>>>,
          OfShape<Shape::schedule, Modifiers, InClause<Next<word_argument>, opt<Is<",">, Next<plain_value>>>>,
          OfShape<Shape::items, InClause<Commas<Add<&Clause::parts, part>>>>,
          OfShape<Shape::directives, InClause<Commas<Next<directive_words>>>>,
          OfShape<Shape::selected, InClause<Do<context_selector>>>,
          OfShape<Shape::chosen, InClause<Do<context_selector>, Expect<":">, Variant>>,
          OfShape<Shape::variant, InClause<Variant>>, OfShape<Shape::mapper, InClause<Do<mapped_type>>>,
          OfShape<Shape::combiner, Operator,
                  InClause<Commas<Next<type_argument>>, Expect<":">, Set<&Clause::step, expression>>>,
          OfShape<Shape::initializer, InClause<Do<private_initializer>>>, Commas<Do<value>>>> {};

}  // namespace

Name word(Parser& in) {
  if (!in.current().is_word()) in.expected("a word");
  const Token& token = in.take();
  return {token.text(), token.where};
}

Clause clause_arguments(Parser& in, const ClauseForm& form, Location where) {
  const bool has_parentheses = in.kind() == "("_tok;
  if (form.shape == Shape::nothing && has_parentheses) {
    throw Fault(Kind::directive, in.current().where, "'{}' takes no arguments", form.name);
  }
  if (form.shape != Shape::nothing && form.parentheses == Parentheses::required && !has_parentheses) {
    throw Fault(Kind::directive, where, "'{}' needs arguments in parentheses", form.name);
  }
  const Parser::Nest nest(in);
  return read<ClauseReading, Scoped<opt<Arguments>>>(in, {form, {where, form.name}}).clause;
}

}  // namespace accsh::grammar
