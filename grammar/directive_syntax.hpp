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

struct Directive;
struct Expr;
struct Initializer;
struct TypeName;

struct Name {
  std::string_view text;
  Location where;
};

/// One of `expr`, `word` and `type` is set; a type may have the name of a variable in `word`.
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
  const TypeName* type = nullptr;
};

struct Clause {
  Location where;
  /// In its current spelling: `pcopy` and `present_or_copy` are `copy`, `dtype` is `device_type`.
  std::string_view name;
  /// The words before the colon of a list: `zero`, `readonly`, `always`, `tofrom`, `in`, `monotonic`.
  std::span<const Name> modifiers;
  /// Of a reduction: `+ - * & | ^ && || max min`, or a name. Also the name of a mapper that is declared.
  Name op;
  std::span<const Argument> arguments;  ///< Empty if there are no parentheses.
  /// After the colon of `linear`, `aligned` and `declare reduction`; may be null.
  const Expr* step = nullptr;
  /// The modifiers that have arguments: `mapper(name)`, `allocator(a)`, `align(n)`, and `iterator`, whose
  /// parts are named for its variables, with the first value, the end, the step or null, and perhaps a type.
  /// Of `when` and `match`, the sets of a context selector, whose parts are its traits. Of `uses_allocators`,
  /// its items.
  std::span<const Clause> parts;
  const Directive* variant = nullptr;        ///< What `when` or `otherwise` chooses; null for nothing.
  const Initializer* initializer = nullptr;  ///< The value in `initializer(omp_priv = value)`.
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

bool takes_statement(const Directive& directive);

}  // namespace accsh::grammar
