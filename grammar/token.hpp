// Tokens, and the symbols that hold their spellings.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

#include "support/source.hpp"

namespace accsh::grammar {

/// One of `tok`, or a punctuator or keyword, which is written `"while"_tok`.
using TokenKind = std::uint8_t;

namespace tok {
constexpr TokenKind end = 0;
constexpr TokenKind identifier = 1;
constexpr TokenKind number = 2;
constexpr TokenKind character = 3;
constexpr TokenKind string = 4;
constexpr TokenKind stray = 5;            ///< A character that starts no token, such as a lone quote.
constexpr TokenKind directive_begin = 6;  ///< Spelled `acc` or `omp`.
constexpr TokenKind directive_end = 7;
constexpr TokenKind unsupported = 8;  ///< A keyword of something that accsh does not have.
constexpr TokenKind first_fixed = 9;
}  // namespace tok

// clang-format off
inline constexpr auto fixed_spellings = std::to_array<std::string_view>({
    "(", ")", "[", "]", "{", "}", ".", "->", "++", "--", "&", "*", "+", "-", "~", "!", "/", "%", "<<", ">>",
    "<", ">", "<=", ">=", "==", "!=", "^", "|", "&&", "||", "?", ":", ";", "...", ",", "#", "##",
    "=", "*=", "/=", "%=", "+=", "-=", "<<=", ">>=", "&=", "^=", "|=",
    "break", "case", "continue", "default", "do", "else", "for", "goto", "if", "return", "switch", "while",
    "sizeof", "_Alignof", "_Generic", "_Static_assert", "true", "false", "nullptr", "__real__", "__imag__",
    "__builtin_va_arg", "__builtin_offsetof", "__builtin_types_compatible_p", "__asm__",
    // What can start a declaration comes last, from "typedef" on.
    "typedef", "extern", "static", "auto", "register", "constexpr", "_Thread_local", "inline", "_Noreturn",
    "const", "volatile", "restrict", "_Atomic", "_Alignas", "__attribute__",
    "void", "_Bool", "char", "short", "int", "long", "float", "double", "signed", "unsigned", "_Complex",
    "__int128", "_Float16",
    "struct", "union", "enum", "typeof", "typeof_unqual", "__auto_type"});
// clang-format on

consteval TokenKind kind_of(std::string_view spelling) {
  for (std::size_t i = 0; i < fixed_spellings.size(); ++i) {
    if (fixed_spellings[i] == spelling) return static_cast<TokenKind>(tok::first_fixed + i);
  }
  throw std::logic_error("not a punctuator or keyword");
}

consteval TokenKind operator""_tok(const char* spelling, std::size_t size) {
  return kind_of({spelling, size});
}

constexpr std::string_view fixed_spelling(TokenKind kind) {
  return fixed_spellings.at(kind - tok::first_fixed);
}

/// The library's text has macros and names of its own, and sees none of the program's.
enum class Layer : std::uint8_t { program, library };

template <typename T>
class PerLayer {
 public:
  T& operator[](Layer layer) { return values_[static_cast<std::size_t>(layer)]; }
  const T& operator[](Layer layer) const { return values_[static_cast<std::size_t>(layer)]; }

 private:
  std::array<T, 2> values_{};
};

/// All that the grammar needs to know of a declaration.
enum class Meaning : std::uint8_t { undeclared, ordinary, type };

struct Macro;

/// A spelling, kept once, with what it stands for at present.
struct Symbol {
  std::string_view text;
  TokenKind kind = tok::identifier;
  TokenKind soft_keyword = tok::identifier;  ///< What a word such as `bool` is where nothing declares it.
  bool is_word = false;                      ///< An identifier or a keyword.
  bool was_sought = false;                   ///< The library has been asked to declare it.
  bool was_sought_as_macro = false;
  PerLayer<Meaning> meaning;
  PerLayer<Macro*> macro;
  Macro* implicit_macro = nullptr;
};

struct Token {
  Symbol* symbol = nullptr;
  Token* next = nullptr;  ///< Set after preprocessing. The end token follows itself.
  Location where;
  TokenKind kind = tok::end;
  bool starts_line = false;
  bool follows_space = false;
  bool is_painted = false;      ///< Met within its own expansion, so never expanded again (C11 6.10.3.4).
  bool may_contract = true;     ///< No `#pragma STDC FP_CONTRACT OFF` is in force.
  std::uint8_t pack = 0;        ///< The `#pragma pack` in force.
  std::uint16_t parameter = 0;  ///< In a macro's body: which parameter it names, from 1.

  [[nodiscard]] std::string_view text() const { return symbol->text; }
  [[nodiscard]] bool is_word() const { return symbol->is_word; }
};

/// The tokens as text, with one space wherever they had any.
std::string join(std::span<const Token> tokens);

}  // namespace accsh::grammar
