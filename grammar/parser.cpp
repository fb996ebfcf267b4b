#include "grammar/parser.hpp"

#include <algorithm>

#include "grammar/library.hpp"
#include "grammar/limits.hpp"

namespace accsh::grammar {
namespace {

Location end_of(const Token& token) {
  Location where = token.where;
  if (where.expansion == 0) where.column += static_cast<std::uint32_t>(token.text().size());
  return where;
}

Fault stray(const Token& token) {
  const std::string_view text = token.text();
  if (text == "\"" || text == "'")
    return {Kind::syntax, token.where, "this {} is not closed on its line", text};
  if (text.size() > 1) {
    return {Kind::syntax, token.where, "the character '{}' is not part of C; retype it in plain ASCII", text};
  }
  if (text.front() > ' ' && text.front() <= '~')
    return {Kind::syntax, token.where, "the character '{}' is not part of C", text};
  return {Kind::syntax, token.where, "the byte 0x{:02X} is not part of C; is this a text file in UTF-8?",
          static_cast<unsigned char>(text.front())};
}

Fault unsupported_word(const Token& token) {
  return {Kind::unsupported, token.where, "'{}' is not supported", token.text()};
}

}  // namespace

Fault Parser::unexpected(std::string_view what, Location where) {
  const Token& token = current();
  const Token& previous = *position.previous;
  const bool is_undeclared = token.symbol->meaning[layer_] == Meaning::undeclared;
  if (token.kind == tok::unsupported || (token.symbol->soft_keyword == tok::unsupported && is_undeclared)) {
    return unsupported_word(token);
  }
  switch (token.kind) {
    case tok::stray: return stray(token);
    case tok::end:
      context.note_end_of_text();
      return {Kind::syntax, end_of(previous), "expected {} before the end of the text", what};
    case tok::directive_end:
      return {Kind::syntax, token.where, "expected {} before the end of the line", what};
    case tok::directive_begin:
      return {Kind::syntax, where, "expected {} before '#pragma {}'", what, token.text()};
    default: return {Kind::syntax, where, "expected {} before '{:.60}'", what, token.text()};
  }
}

void Parser::expected(std::string_view what) { throw unexpected(what, current().where); }

void Parser::expect(TokenKind wanted) {
  if (accept(wanted)) return;
  // What is missing at the end of a line is reported there, not on the next.
  const Location where =
      current().where.line != position.previous->where.line ? end_of(*position.previous) : current().where;
  throw unexpected(fmt::format("'{}'", fixed_spelling(wanted)), where);
}

void Parser::expect_closing(TokenKind wanted, const Token& opening) {
  if (accept(wanted)) return;
  Fault fault = unexpected(fmt::format("'{}'", fixed_spelling(wanted)), current().where);
  if (fault.diagnostic.kind != Kind::syntax || kind() == tok::stray) throw std::move(fault);
  throw std::move(fault).note(opening.where, "it would close this '{}'", opening.text());
}

void Parser::unknown_type(const Token& name) const {
  if (const std::optional<std::string_view> reason = context.environment.library.refusal(name.text())) {
    throw Fault(Kind::unsupported, name.where, "'{}' is not supported; {}", name.text(), *reason);
  }
  std::vector<std::string_view> known = context.environment.symbols.type_names();
  const auto keywords = std::span(fixed_spellings).subspan("typedef"_tok - tok::first_fixed);
  known.insert(known.end(), keywords.begin(), keywords.end());
  known.emplace_back("return");
  throw Fault(Kind::undeclared, name.where, "'{}' is not the name of a type{}", name.text(),
              did_you_mean(name.text(), known));
}

void Parser::settle_undeclared(Token& token) {
  if (token.symbol->soft_keyword != tok::identifier) {
    token.kind = token.symbol->soft_keyword;
  } else if (expand_implicit_macro(context, token)) {
    settle(token);
  }
}

void Parser::declare(std::string_view name, Meaning meaning) {
  if (name.empty()) return;
  Symbols& symbols = context.environment.symbols;
  Symbol& symbol = symbols.intern(name);
  if (is_at_file_scope()) {
    symbols.set_meaning(symbol, layer_, meaning);
  } else {
    hidden_.emplace_back(&symbol, std::exchange(symbol.meaning[layer_], meaning));
  }
}

void Parser::check_depth(int depth) const {
  if (depth <= limits::nesting) return;
  throw Fault(Kind::limit, current().where, "the code here is nested more than {} levels deep; split it up",
              limits::nesting);
}

void Parser::deepen() { check_depth(++deepest_); }

Parser::Nest::Nest(Parser& parser) : parser_(parser), outer_deepest_(parser.deepest_) {
  parser.check_depth(parser.depth_ + 1);
  parser.deepest_ = ++parser.depth_;
}

Parser::Nest::~Nest() {
  --parser_.depth_;
  parser_.deepest_ = std::max(parser_.deepest_, outer_deepest_);
}

Parser::Scope::Scope(Parser& parser) : parser_(parser), outer_names_(parser.hidden_.size()) {
  ++parser.scopes_;
}

Parser::Scope::~Scope() {
  --parser_.scopes_;
  for (auto& hidden = parser_.hidden_; hidden.size() > outer_names_; hidden.pop_back()) {
    hidden.back().first->meaning[parser_.layer_] = hidden.back().second;
  }
}

Token* after_brackets(const Token* opening) {
  int depth = 0;
  for (const Token* token = opening; token->kind != tok::end; token = token->next) {
    const TokenKind kind = token->kind;
    if (kind == "("_tok || kind == "["_tok || kind == "{"_tok) ++depth;
    if ((kind == ")"_tok || kind == "]"_tok || kind == "}"_tok) && --depth == 0) return token->next;
  }
  return nullptr;
}

}  // namespace accsh::grammar
