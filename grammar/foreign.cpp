#include "grammar/foreign.hpp"

#include <algorithm>
#include <array>

#include "grammar/lexer.hpp"

namespace accsh::grammar {
namespace {

bool looks_like_fortran(std::string_view text) {
  constexpr auto line_starts = std::to_array<std::string_view>(
      {"\n!$acc ", "\n!$omp ", "\nc$acc ", "\nimplicit none", "\nend program", "\nend subroutine",
       "\nend module", "\nend function", "\nend do\n", "\nenddo\n"});
  std::string plain = "\n";  // In lower case, without indentation.
  for (const char c : text) {
    if (c == '\r' || (plain.back() == '\n' && (c == ' ' || c == '\t'))) continue;
    plain += c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  }
  return std::ranges::any_of(line_starts,
                             [&](std::string_view start) { return plain.find(start) != std::string::npos; });
}

/// Whether four tokens in a row start with something typical of C++.
bool is_cpp_phrase(const Token& a, const Token& b, const Token& c, const Token& d) {
  const std::string_view word = a.text();
  if (a.kind == tok::identifier && b.kind == ":"_tok && c.kind == ":"_tok) return !c.follows_space;
  if (word == "template" || word.ends_with("_cast")) return b.kind == "<"_tok;
  if (word == "class" || word == "namespace" || word == "new") return b.is_word();
  if (word == "delete") return b.kind == "["_tok && c.kind == "]"_tok;
  if (word == "public" || word == "private") return a.starts_line && b.kind == ":"_tok;
  if (word == "extern") return b.kind == tok::string;
  if (word == "include") return b.kind == "<"_tok && c.is_word() && d.kind == ">"_tok;
  const bool is_type = a.kind >= "void"_tok && a.kind <= "unsigned"_tok;
  return is_type && b.kind == "&"_tok && c.kind == tok::identifier;
}

/// Only the line at fault is judged: C files have C++ under `#ifdef __cplusplus`, and in comments.
bool looks_like_cpp(std::string_view line) {
  Symbols symbols;
  std::vector<Token> tokens = tokenize(line, {}, symbols);
  tokens.resize(tokens.size() + 3, symbols.end({}));
  for (std::size_t i = 0; i + 3 < tokens.size(); ++i) {
    if (is_cpp_phrase(tokens[i], tokens[i + 1], tokens[i + 2], tokens[i + 3])) return true;
  }
  return false;
}

}  // namespace

std::optional<Diagnostic> foreign_language(const Diagnostic& first_error, const Sources& sources) {
  const Location where = first_error.where;
  if (!where || first_error.kind == Kind::limit) return std::nullopt;
  const auto report = [&](std::string_view language) {
    return Diagnostic{Severity::error,
                      Kind::unsupported,
                      where,
                      fmt::format("this looks like {}, and accsh runs only C", language),
                      {{{}, first_error.message}}};
  };
  if (looks_like_fortran(sources.file(where.file).text)) return report("Fortran");
  if (looks_like_cpp(sources.line(where))) return report("C++");
  return std::nullopt;
}

}  // namespace accsh::grammar
