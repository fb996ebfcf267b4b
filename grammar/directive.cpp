// OpenACC and OpenMP directives: their names, their lists of clauses and the statements that they govern.
#include <algorithm>
#include <string>

#include "grammar/rules.hpp"

namespace accsh::grammar {
namespace {

std::string_view title(Family family) { return family == Family::acc ? "OpenACC" : "OpenMP"; }

/// The token after `name`, if its words are the tokens from `token` on; else null.
const Token* after_words(const Token* token, std::string_view name) {
  for (; token->is_word() && name.starts_with(token->text()); token = token->next) {
    name.remove_prefix(token->text().size());
    if (name.empty()) return token->next;
    if (!name.starts_with(' ')) break;
    name.remove_prefix(1);
  }
  return nullptr;
}

Fault unknown_directive(const Token& first, Family family) {
  std::vector<std::string_view> names;
  for (const DirectiveForm& form : directive_forms(family)) names.push_back(form.head.name);
  std::string advice = did_you_mean(first.text(), names);
  if (advice.empty()) advice = did_you_mean(fmt::format("{} {}", first.text(), first.next->text()), names);
  if (advice.empty()) advice = did_you_mean(fmt::format("{} data", first.text()), names);
  if (first.text() == "enter" || first.text() == "exit")
    advice = fmt::format("; did you mean '{} data'?", first.text());
  if (first.text() == "for") advice = "; did you mean 'loop'?";
  return {Kind::directive, first.where, "'{}' is not an {} directive{}", first.text(), title(family), advice};
}

/// Takes the longest name that the next words make.
const DirectiveForm& directive_name(Parser& in, Family family) {
  const Token& first = in.current();
  if (!first.is_word()) in.expected(fmt::format("the name of an {} directive", title(family)));
  const DirectiveForm* best = nullptr;
  for (const DirectiveForm& form : directive_forms(family)) {
    const bool is_longer = best == nullptr || form.head.name.size() > best->head.name.size();
    if (is_longer && after_words(&first, form.head.name) != nullptr) best = &form;
  }
  if (best == nullptr) throw unknown_directive(first, family);
  if (best->head.shape == Shape::unsupported) {
    throw Fault(Kind::unsupported, first.where, "the OpenMP directive '{}' is not supported",
                best->head.name);
  }
  for (const Token* stop = after_words(&first, best->head.name); &in.current() != stop;) in.take();
  return *best;
}

Fault unknown_clause(const Token& word, const Directive& directive) {
  std::vector<std::string_view> names;
  for (const ClauseForm& form : clause_forms(directive.family)) names.push_back(form.name);
  // The word may be meant as the rest of the directive's name, as in `parallel lop`.
  for (const DirectiveForm& form : directive_forms(directive.family)) {
    const std::string_view name = form.head.name;
    if (directive.clauses.empty() && name.size() > directive.name.size() &&
        name.starts_with(directive.name)) {
      names.push_back(name.substr(directive.name.size() + 1));
    }
  }
  const bool means_loop = directive.family == Family::acc && word.text() == "for";
  return {Kind::directive,
          word.where,
          "'{}' is not an {} clause{}",
          word.text(),
          title(directive.family),
          means_loop ? "; did you mean 'loop'?" : did_you_mean(word.text(), names)};
}

void clause(Parser& in, Directive& directive) {
  if (!in.current().is_word()) in.expected("a clause");
  const Token& word = in.take();
  const std::span<const ClauseForm> forms = clause_forms(directive.family);
  const auto form = std::ranges::find(forms, current_spelling(directive.family, directive.name, word.text()),
                                      &ClauseForm::name);
  if (form == forms.end()) throw unknown_clause(word, directive);
  if (form->shape == Shape::unsupported) {
    throw Fault(Kind::unsupported, word.where, "the OpenMP clause '{}' is not supported", form->name);
  }
  in.context.arena.append(directive.clauses, clause_arguments(in, *form, word.where));
}

bool is_within_line(Parser& in) { return in.kind() != tok::directive_end; }

template <typename... Limit>
using Clauses = star<When<is_within_line>, Limit..., sor<Is<",">, Do<clause>>>;

template <typename... Limit>
const Directive* directive_line(Parser& in, Family family) {
  const Location where = in.current().where;
  const DirectiveForm& form = directive_name(in, family);
  Directive directive{where, family, form.head.name};
  const Clause argument = clause_arguments(in, form.head, where);
  if (!argument.arguments.empty()) directive.argument = in.make(argument);
  match<Clauses<Limit...>>(in, directive);
  return in.make(directive);
}

const Stmt* governed_statement(Parser& in, const Directive& directive) {
  const bool is_label = starts_identifier(in) && in.following().kind == ":"_tok;
  if (in.kind() == "}"_tok || (!is_label && starts_declaration(in))) {
    throw Fault(Kind::directive, directive.where, "'{}' must be followed by a statement, not by {}",
                directive.name, in.kind() == "}"_tok ? "the end of the block" : "a declaration");
  }
  return statement(in);
}

}  // namespace

bool takes_statement(const Directive& directive) {
  if (directive.name == "metadirective") {
    return std::ranges::any_of(directive.clauses, [](const Clause& choice) {
      return choice.variant != nullptr && takes_statement(*choice.variant);
    });
  }
  const auto is_doacross = [](const Clause& each) {
    return each.name == "depend" || each.name == "doacross";
  };
  if (directive.name == "ordered") return std::ranges::none_of(directive.clauses, is_doacross);
  const auto name_of = [](const DirectiveForm& form) { return form.head.name; };
  return std::ranges::find(directive_forms(directive.family), directive.name, name_of)->takes_statement;
}

DirectiveStmt directive_statement(Parser& in) {
  const Family family = in.take().text() == "acc" ? Family::acc : Family::omp;
  const Directive* directive = directive_line<>(in, family);
  in.take();
  return {directive, takes_statement(*directive) ? governed_statement(in, *directive) : nullptr};
}

const Directive* directive_variant(Parser& in) { return directive_line<NotBefore<")">>(in, Family::omp); }

}  // namespace accsh::grammar
