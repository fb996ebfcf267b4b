// Instruments the expressions of one function: each read is inspected, and each value gets its mark.
#pragma once

#include <map>
#include <vector>

#include "check/forms.hpp"
#include "check/state.hpp"
#include "plan/code.hpp"

namespace accsh::check {

using ir::Expr;
using plan::Emitter;

struct Marked {
  Expr value;
  Expr mark;  ///< An i32. Null if the value is surely set.
};

/// Calls a hook, and gives its result if it `returns` one.
Expr call_hook(const ir::Builtin& hook, std::vector<Expr> arguments, Emitter& out,
               Scalar returns = Scalar::none);

/// As `ir::address`, but the plan does not come to think that the program takes it.
Expr address_of(ir::Variable* variable);

/// A value that can be read twice at no cost.
Expr repeatable(const Expr& value, Emitter& out);

/// What these emit comes before the statement that evaluates the expressions that they give.
class Values {
 public:
  Values(State& state, const ir::Function& function, ir::Arena& arena);

  /// For a value that is only passed on, and for one that must have been set.
  Marked copied(const Expr& expr, Emitter& out);
  Expr used(const Expr& expr, Emitter& out);
  /// The same for the address of an access, which is also held against its row. It can be read again.
  Expr used_address(const Expr& address, const ir::Access& access, Scalar type, Emitter& out);

  /// Null for a variable that is in memory, or always set.
  [[nodiscard]] ir::Variable* mark_of(ir::Variable* variable) const;

  /// A probe for an access of the statement that `out` is at. `site` may be null.
  Probe& probe(const Site* site, Scalar type, const Emitter& out);
  Probe& probe(const ir::Access& access, const Expr& address, Scalar type, const Emitter& out);
  Probe& probe(const ir::Variable& variable, const Emitter& out);

  /// Says that a read that is yet to be instrumented is half of an update.
  void note(const Update& update) { updates_[update.read] = update; }

  bool is_folding = false;  ///< What is instrumented next has a thread's turn at a reduction.

  /// Statements at this place are the plan's own.
  void note_directive(Location where) { directives_.push_back(where); }

 private:
  Marked load(const Expr& expr, bool is_use, Emitter& out);
  Marked choice(const ir::Node& node, bool is_use, Emitter& out);
  Marked passed_on(const ir::Node& node, Emitter& out);
  void require_set(const ir::Variable& variable, const Expr& mark, Emitter& out);

  State& state_;
  bool is_library_;
  std::map<ir::Variable*, ir::Variable*> marks_;
  std::map<const ir::Node*, Update> updates_;
  std::vector<Location> directives_;
};

}  // namespace accsh::check
