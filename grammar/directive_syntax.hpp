// The syntax of OpenACC and OpenMP directives, in one generic form.
//
// The reader knows each name and the shape of each clause's arguments. Which clause may stand on which
// directive is left to sema.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "support/source.hpp"

namespace accsh::grammar {

struct Expr;

struct Name {
  std::string_view text;
  Location where;
};

/// Exactly one of `expr` and `word` is set.
struct Argument {
  Location where;
  /// The word before a colon that belongs to this argument alone: `num`, `dim`, `static`, `length`, `force`,
  /// `devnum`, `queues`, or the directive's name in OpenMP's `if(target: x)`. Mostly empty.
  std::string_view label;
  /// A value or a variable, with Subarray nodes. In `bind` it is an Identifier or a StringLiteral.
  const Expr* expr = nullptr;
  /// `*`, or a word that names no variable: `default(none)`, `device_type(nvidia)`, `schedule(static, n)`,
  /// `critical(name)`.
  std::string_view word;
};

struct Clause {
  Location where;
  /// In its current spelling: `pcopy` and `present_or_copy` are `copy`, `dtype` is `device_type`.
  std::string_view name;
  /// The words before the colon of a list: `zero`, `readonly`, `always`, `tofrom`, `in`, `monotonic`.
  std::span<const Name> modifiers;
  /// Of a reduction: `+ - * & | ^ && || max min`.
  Name op;
  std::span<const Argument> arguments;  ///< Empty if there are no parentheses.
  const Expr* step = nullptr;           ///< After the colon of OpenMP's `linear` and `aligned`; may be null.
};

enum class Family : std::uint8_t { acc, omp };

struct Directive {
  Location where;  ///< Of the first word of the name.
  Family family = Family::acc;
  /// The words, joined by single spaces: "parallel loop", "enter data", "target teams distribute parallel
  /// for", "end declare target". The `read`, `write`, `update` or `capture` of `atomic` is a clause.
  std::string_view name;
  /// What stands in parentheses after the name, as in `wait(1)`, `cache(a[i:4])`, `routine(f)` and
  /// `critical(name)`, in the form of a clause with the directive's name. May be null.
  const Clause* argument = nullptr;
  std::span<const Clause> clauses;
};

}  // namespace accsh::grammar
