// OpenMP's combined directives: nested ones are joined where the plan gains by it, and a combined one is
// taken apart where its words need code between them.
#pragma once

#include <string>

#include "sema/clauses.hpp"
#include "sema/words.hpp"

namespace accsh::sema {

/// The clauses that a directive takes, if it is one that can be combined.
std::string allowed_on(std::string_view directive);

/// A directive, together with those right inside it that could have been written on its line.
struct Construct {
  Construct(Context& cx, const grammar::DirectiveStmt& stmt);

  [[nodiscard]] bool has(std::string_view leaf) const { return has_word(name, leaf); }
  [[nodiscard]] bool is_loop() const { return has("distribute") || has("for") || has("simd") || has("loop"); }

  const Directive& directive;
  std::string name;  ///< `sections` is spelled `for` here.
  bool is_sections = false;
  Clauses clauses;
  Clauses clauses_of_threads;  ///< Those that were written with `parallel` or inside it.
  const grammar::Stmt* body = nullptr;
};

/// Lowers a combined directive as its first word around the rest, if it cannot be one `Construct`.
bool lower_in_parts(Context& cx, const grammar::DirectiveStmt& stmt);

}  // namespace accsh::sema
