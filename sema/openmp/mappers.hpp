// `declare mapper`, and the items of OpenMP's data clauses that take code: those with a mapper or an
// iterator.
//
// OpenMP has one reference count, so such an item of a region can be entered before it and exited after it.
#pragma once

#include <functional>
#include "sema/clauses.hpp"
#include "sema/sections.hpp"

namespace accsh::sema {

void declare_mapper(Context& cx, const grammar::DirectiveStmt& stmt);

/// The `map`, `to` and `from` clauses of one directive.
class MapClauses {
 public:
  explicit MapClauses(Context& cx) : cx_(cx) {}

  /// `allowed` has the map types that the directive takes, the default first. What takes no code goes to
  /// `plain`.
  void add(const Clause& clause, std::string_view allowed, RegionData& plain);

  /// For a variable that no clause names, if its type has a default mapper.
  void add_unnamed(ir::Variable& variable, Location where);

  [[nodiscard]] bool takes_code() const { return !items_.empty() || !unnamed_.empty(); }

  /// Emits the rest as directives like `model`: what a mapper's pointers lead to, and all that has an
  /// iterator.
  void emit(const ir::DataDirective& model) const;

  /// The same on either side of what `action` emits, where `condition` is null or holds.
  void emit_around(const ir::Expr& condition, Location where, const std::function<void()>& action) const;

 private:
  struct Item {
    Clause clause;  ///< With one argument.
    DataAction action;
  };

  Context& cx_;
  std::vector<Item> items_;
  std::vector<ir::DataItem> unnamed_;
};

}  // namespace accsh::sema
