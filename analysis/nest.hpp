// The memory accesses of a loop nest, with their addresses in terms of the nest's counters.
#pragma once

#include <deque>

#include "analysis/affine.hpp"
#include "analysis/dataflow.hpp"
#include "analysis/mod_ref.hpp"

namespace accsh::analysis {

// An expression is *resolved* when each local in it has been replaced by its definition. What is then left
// that is neither a counter nor invariant is a read of a variable that stands for an unknown value.

struct NestLevel {
  Variable* counter = nullptr;
  ir::For* loop = nullptr;
  Expr count;              ///< These three are resolved.
  Expr test, cannot_wrap;  ///< Null unless the count is a guess: see `ir::For`.
  bool is_counted =
      true;  ///< If not, nothing could show the guess right, and the counter's value is unknown.
};

struct NestAccess {
  enum class Kind : std::uint8_t {
    written,  ///< A load, a store, an atomic, a copy or a fill, as the code has it.
    named,    ///< Of a scalar that a pointer may reach too.
    called,   ///< By a function. The address is only somewhere in the right allocation, or unknown.
  };

  Expr resolved;
  Address address;  ///< The same, taken apart.
  ir::Access access;
  Scalar type = Scalar::none;
  std::optional<std::int64_t> size;  ///< In bytes, if that is a constant.
  Kind kind = Kind::written;
  bool is_write = false;
  bool is_conditional = false;  ///< Some iteration may skip it.
  const ir::Atomic* atomic = nullptr;
  Objects targets;
  std::vector<NestLevel> levels;  ///< The counted loops around it, the nest's own first.
};

class Nest {
 public:
  /// With guesses, what is only likely to be stable counts as invariant. That serves for tuning; a
  /// transformation must test what `guesses_in` lists.
  enum class Trust : std::uint8_t { proofs, guesses };

  /// `loop` and `around` must outlive this. `around` is as for `ModRef`.
  Nest(ir::For& loop, Trust trust, const PointsTo* around = nullptr);

  /// What a visitor may put in the place of an access that is written out.
  struct Replacement {
    Expr unchecked_address;
    Expr value;  ///< Of a load.
  };
  /// Shows `visit` each access of any kind in order, those in its address first.
  void for_each_access(const std::function<Replacement(const NestAccess&)>& visit);
  /// Those that are written out.
  std::vector<NestAccess> accesses();
  std::vector<NestAccess> all_accesses();
  /// Each loop of the nest, after those around it.
  std::vector<std::vector<NestLevel>> loops();

  /// Shows `visit` each comparison, remainder and read of an integer, resolved, with the loops around it.
  /// `visit` may give another expression to take its place.
  using IntegerVisit = std::function<Expr(const Expr& resolved, const std::vector<NestLevel>& levels)>;
  void for_each_integer(const IntegerVisit& visit);

  [[nodiscard]] const ModRef& mod_ref() const { return mod_ref_; }

  /// As far as the nest trusts.
  [[nodiscard]] bool is_stable(const ir::Node& node) const;

  // These take resolved expressions.

  [[nodiscard]] bool is_invariant(const Expr& resolved) const;
  [[nodiscard]] bool has_unknowns(const Expr& resolved) const;
  /// Whether its value is known from the counters, and all that could fault in it is invariant. Then one
  /// evaluation before the nest stands for all, even of the parts that cancel out.
  [[nodiscard]] bool can_be_predicted(const Expr& resolved) const;
  [[nodiscard]] std::optional<Affine> affine(const Polynomial& value,
                                             const std::vector<NestLevel>& levels) const;
  /// The reads in it that were taken for stable with no proof.
  [[nodiscard]] std::vector<NestAccess> guesses_in(const Expr& resolved,
                                                   const std::vector<NestLevel>& levels) const;

 private:
  class Walker;

  ir::For& loop_;
  Trust trust_;
  ModRef mod_ref_;
  Dataflow dataflow_;
  std::deque<Variable> unknowns_;
  VariableSet is_unknown_;
};

}  // namespace accsh::analysis
