// The names of directives and clauses, and the shape of what follows each.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "grammar/directive_syntax.hpp"

namespace accsh::grammar {

/// What may stand in the parentheses after a name.
enum class Shape : std::uint8_t {
  nothing,
  values,       ///< Expressions, each with one of the prefixes as its label or none.
  sizes,        ///< The same, or `*`.
  variables,    ///< Prefixes and a colon or none, then variables and subarrays.
  stepped,      ///< Variables, then a colon and an expression or nothing.
  reduction,    ///< A prefix and a comma or none, an operator, a colon and variables.
  words,        ///< Prefixes and a colon or none, then words or `*`.
  schedule,     ///< Prefixes and a colon or none, a word, then a comma and an expression or nothing.
  items,        ///< Names, each with expressions in parentheses or none.
  directives,   ///< The names of directives.
  selected,     ///< A context selector.
  chosen,       ///< A context selector, a colon, and a directive or none.
  variant,      ///< A directive or none.
  mapper,       ///< A name and a colon or none, then a type and a variable.
  combiner,     ///< An operator, a colon, types, a colon and an expression.
  initializer,  ///< `omp_priv =` and an initialiser, or an expression.
  unsupported   ///< OpenMP has the name, but accsh does not.
};

enum class Parentheses : std::uint8_t { required, optional };

struct ClauseForm {
  std::string_view name;
  Shape shape = Shape::nothing;
  Parentheses parentheses = Parentheses::required;
  /// The words that may stand before a colon, with `|` between them. Those that end in `()` take arguments.
  std::string_view prefixes;
};

struct DirectiveForm {
  ClauseForm head;  ///< The name, and what it takes in parentheses.
  bool takes_statement = false;
};

std::span<const DirectiveForm> directive_forms(Family family);
std::span<const ClauseForm> clause_forms(Family family);

/// The name that an old spelling such as `pcopy` stands for; any other name as it is.
std::string_view current_spelling(Family family, std::string_view directive, std::string_view clause);

std::vector<std::string_view> prefixes_of(const ClauseForm& form);

}  // namespace accsh::grammar
