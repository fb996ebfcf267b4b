#include "grammar/macro.hpp"

#include <algorithm>

#include "grammar/limits.hpp"
#include "support/diagnostic.hpp"

namespace accsh::grammar {
namespace {

using Names = std::vector<std::string_view>;

/// Reads the list after the opening parenthesis, and leaves the body in `rest`.
Names parse_parameters(std::span<const Token>& rest, Macro& macro) {
  const auto take = [&]() -> const Token& {
    if (rest.empty()) {
      throw Fault(Kind::preprocessor, macro.where, "the parameters of the macro '{}' lack their ')'",
                  macro.name->text);
    }
    const Token& token = rest.front();
    rest = rest.subspan(1);
    return token;
  };

  Names names;
  const Token* token = &take();
  if (token->kind == ")"_tok) return names;
  for (;; token = &take()) {
    if (!token->is_word() && token->kind != "..."_tok) {
      throw Fault(Kind::preprocessor, token->where, "expected the name of a macro parameter before '{}'",
                  token->text());
    }
    if (std::ranges::find(names, token->text()) != names.end()) {
      throw Fault(Kind::preprocessor, token->where, "the macro has two parameters named '{}'", token->text());
    }
    if (names.size() == limits::macro_parameters) {
      throw Fault(Kind::limit, token->where, "a macro may have at most {} parameters",
                  limits::macro_parameters);
    }
    names.push_back(token->is_word() ? token->text() : "__VA_ARGS__");
    if (token->is_word()) token = &take();
    macro.is_variadic = token->kind == "..."_tok;
    if (macro.is_variadic) token = &take();
    if (token->kind == ")"_tok) return names;
    if (token->kind != ","_tok || macro.is_variadic) {
      throw Fault(Kind::preprocessor, token->where, "expected ')' after the macro's parameters, not '{}'",
                  token->text());
    }
  }
}

bool is_va_opt(const Macro& macro, const Token& token) {
  return macro.is_variadic && token.text() == "__VA_OPT__";
}

std::size_t va_opt_length(const Macro& macro, std::span<const Token> body) {
  int depth = 0;
  for (std::size_t i = 1; i < body.size() && body[1].kind == "("_tok && !is_va_opt(macro, body[i]); ++i) {
    if (body[i].kind == "("_tok) ++depth;
    if (body[i].kind == ")"_tok && --depth == 0) return i + 1;
  }
  throw Fault(Kind::preprocessor, body.front().where,
              "'__VA_OPT__' takes tokens in parentheses, and does not nest");
}

void check_body(const Macro& macro, std::span<const Token> body) {
  if (body.empty()) return;
  for (const Token& edge : {body.front(), body.back()}) {
    if (edge.kind == "##"_tok) throw Fault(Kind::preprocessor, edge.where, "'##' needs a token on each side");
  }
  for (; !body.empty(); body = body.subspan(1)) {
    if (is_va_opt(macro, body.front())) check_body(macro, body.subspan(2, va_opt_length(macro, body) - 3));
    if (macro.form != Macro::Form::function || body.front().kind != "#"_tok) continue;
    if (body.size() == 1 || (body[1].parameter == 0 && !is_va_opt(macro, body[1]))) {
      throw Fault(Kind::preprocessor, body.front().where, "'#' must be followed by a parameter of the macro");
    }
  }
}

}  // namespace

Symbol& macro_name(std::span<const Token> line, std::string_view directive, Location where) {
  if (line.empty() || !line.front().is_word()) {
    throw Fault(Kind::preprocessor, line.empty() ? where : line.front().where,
                "'#{}' needs the name of a macro", directive);
  }
  return *line.front().symbol;
}

Macro parse_macro(std::span<const Token> line, Location where) {
  Macro macro{.name = &macro_name(line, "define", where), .where = line.front().where};
  if (macro.name->text == "defined")
    throw Fault(Kind::preprocessor, macro.where, "'defined' cannot name a macro");

  std::span<const Token> rest = line.subspan(1);
  Names parameters;
  if (!rest.empty() && rest.front().kind == "("_tok && !rest.front().follows_space) {
    macro.form = Macro::Form::function;
    rest = rest.subspan(1);
    parameters = parse_parameters(rest, macro);
    macro.parameter_count = parameters.size();
  }
  macro.body.assign(rest.begin(), rest.end());
  for (Token& token : macro.body) {
    const auto found = std::ranges::find(parameters, token.text());
    if (found != parameters.end())
      token.parameter = static_cast<std::uint16_t>(found - parameters.begin() + 1);
  }
  if (!macro.body.empty()) macro.body.front().follows_space = false;
  check_body(macro, macro.body);
  return macro;
}

bool is_query(const Token& token) {
  const Macro* macro = token.is_word() ? token.symbol->macro[Layer::program] : nullptr;
  return token.text() == "defined" || (macro != nullptr && macro->form == Macro::Form::query);
}

bool same_definition(const Macro& left, const Macro& right) {
  return left.form == right.form && left.parameter_count == right.parameter_count &&
         left.is_variadic == right.is_variadic &&
         std::ranges::equal(left.body, right.body, [](const Token& a, const Token& b) {
           return a.symbol == b.symbol && a.parameter == b.parameter && a.follows_space == b.follows_space;
         });
}

std::size_t operand_length(const Macro& macro, std::span<const Token> body) {
  if (macro.form == Macro::Form::function && body.front().kind == "#"_tok) {
    return 1 + operand_length(macro, body.subspan(1));
  }
  return is_va_opt(macro, body.front()) ? va_opt_length(macro, body) : 1;
}

}  // namespace accsh::grammar
