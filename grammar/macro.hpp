// Macro definitions (C11 6.10.3).
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "grammar/token.hpp"

namespace accsh::grammar {

struct Macro {
  enum class Form : std::uint8_t { object, function, file, line, counter, date, time, query };

  Symbol* name = nullptr;
  Location where;
  Form form = Form::object;
  std::size_t parameter_count = 0;  ///< With the one that takes the variable arguments.
  bool is_variadic = false;
  std::vector<Token> body;
  bool is_expanding = false;
};

/// Reads what follows `#define`, which is at `where`. Throws a Fault if it is malformed.
Macro parse_macro(std::span<const Token> line, Location where);

/// The macro name that the `directive` at `where` starts with. Throws a Fault if there is none.
Symbol& macro_name(std::span<const Token> line, std::string_view directive, Location where);

/// Whether a token of a condition is `defined`, `__has_include` or their like.
bool is_query(const Token& token);

bool same_definition(const Macro& left, const Macro& right);

/// How many tokens at the start of a checked body make one operand of `##`: a single token, or
/// `__VA_OPT__(...)`, with the `#` before it.
std::size_t operand_length(const Macro& macro, std::span<const Token> body);

}  // namespace accsh::grammar
