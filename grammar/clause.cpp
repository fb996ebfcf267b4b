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

Name word(Parser& in) {
  if (!in.current().is_word()) in.expected("a word");
  const Token& token = in.take();
  return {token.text(), token.where};
}

/// The form's own copy of a word that stands before a colon.
std::string_view known_prefix(const ClauseForm& form, Name name) {
  const std::vector<std::string_view> known = prefixes_of(form);
  if (const auto found = std::ranges::find(known, name.text); found != known.end()) return *found;
  std::string advice = did_you_mean(name.text, known);
  if (advice.empty() && !known.empty()) advice = fmt::format("; it takes {}", form.prefixes);
  if (advice.empty() && form.shape == Shape::variables) advice = "; a subarray is written 'a[first:length]'";
  throw Fault(Kind::directive, name.where, "'{}:' is not a modifier of '{}'{}", name.text, form.name, advice);
}

/// Whether words and then a colon come next.
template <bool allows_commas>
bool starts_prefix(Parser& in) {
  const Token* token = &in.current();
  if (!token->is_word()) return false;
  while (token->is_word() || (allows_commas && token->kind == ","_tok)) token = token->next;
  return token->kind == ":"_tok;
}

void modifier(Parser& in, ClauseReading& reading) {
  const Name name = word(in);
  in.context.arena.append(reading.clause.modifiers, {known_prefix(reading.form, name), name.where});
}

struct Modifiers : opt<When<starts_prefix<true>>, star<NotBefore<":">, Do<modifier>, opt<Is<",">>>, Is<":">> {
};

std::string_view label(Parser& in, const ClauseForm& form) {
  if (!starts_prefix<false>(in)) return {};
  const Name first = word(in);
  std::string text(first.text);
  while (!in.accept(":"_tok)) text.append(" ").append(word(in).text);
  return known_prefix(form, {text, first.where});
}

bool accept_star(Parser& in) {
  const TokenKind after = in.following().kind;
  return (after == ","_tok || after == ")"_tok) && in.accept("*"_tok);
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

Argument word_argument(Parser& in) {
  return {.where = in.current().where, .word = accept_star(in) ? "*" : word(in).text};
}

Argument chunk_size(Parser& in) { return {.where = in.current().where, .expr = assignment_expression(in)}; }

Name reduction_operator(Parser& in) {
  constexpr auto operators =
      std::to_array<std::string_view>({"+", "*", "max", "min", "&", "|", "^", "&&", "||", "-"});
  const Token& token = in.current();
  if (std::ranges::find(operators, token.text()) == operators.end()) {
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

struct Arguments
    : Parens<sor<
          OfShape<Shape::variables, Modifiers, InClause<Commas<Next<variable>>>>,
          OfShape<Shape::stepped,
                  InClause<Commas<Next<variable>>, opt<Is<":">, Set<&Clause::step, assignment_expression>>>>,
          OfShape<Shape::reduction, InClause<Set<&Clause::op, reduction_operator>, Commas<Next<variable>>>>,
          OfShape<Shape::words, Modifiers, InClause<Commas<Next<word_argument>>>>,
          OfShape<Shape::schedule, Modifiers, InClause<Next<word_argument>, opt<Is<",">, Next<chunk_size>>>>,
          Commas<Do<value>>>> {};

}  // namespace

Clause clause_arguments(Parser& in, const ClauseForm& form, Location where) {
  const bool has_parentheses = in.kind() == "("_tok;
  if (form.shape == Shape::nothing && has_parentheses) {
    throw Fault(Kind::directive, in.current().where, "'{}' takes no arguments", form.name);
  }
  if (form.shape != Shape::nothing && form.parentheses == Parentheses::required && !has_parentheses) {
    throw Fault(Kind::directive, where, "'{}' needs arguments in parentheses", form.name);
  }
  return read<ClauseReading, opt<Arguments>>(in, {form, {where, form.name}}).clause;
}

}  // namespace accsh::grammar
