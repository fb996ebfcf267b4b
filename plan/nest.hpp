// The memory accesses of a loop nest, with their addresses in terms of the nest's counters.
#pragma once

#include <deque>
#include <functional>
#include <optional>

#include "plan/effects.hpp"
#include "plan/polynomial.hpp"

namespace accsh::plan {

struct NestLevel {
  Variable* counter = nullptr;
  Expr count;  ///< Resolved, as an address is.
  ir::For* loop = nullptr;
};

struct NestAccess {
  /// The address with each local replaced by its definition. What is left that is neither a counter nor
  /// invariant is a read of a variable that stands for an unknown value.
  Address address;
  ir::Access access;
  Scalar type = Scalar::u8;
  std::optional<std::int64_t> size;  ///< In bytes, if that is a constant.
  bool is_write = false;
  bool is_atomic = false;
  bool is_conditional = false;    ///< Some iteration may skip it.
  std::vector<NestLevel> levels;  ///< The counted loops around it, the nest's own first.
};

/// `start + strides[0] * counter 0 + ...`, where nothing but the counters varies in the nest.
struct Affine {
  Polynomial start;
  std::vector<Polynomial> strides;
};

class Nest {
 public:
  /// `loop` must outlive this.
  explicit Nest(ir::For& loop);

  /// Shows `visit` each access in order, those in its address first. For a load, a store or an atomic,
  /// `visit` may give another address, which is then used without a check.
  void for_each_access(const std::function<Expr(const NestAccess&)>& visit);
  std::vector<NestAccess> accesses();

  /// Shows `visit` each comparison, remainder and read of an integer, resolved as an address is, with the
  /// loops around it. `visit` may give another expression to take its place.
  using IntegerVisit = std::function<Expr(const Expr& resolved, const std::vector<NestLevel>& levels)>;
  void for_each_integer(const IntegerVisit& visit);

  [[nodiscard]] const Effects& effects() const { return effects_; }

  /// Whether a resolved expression is the same throughout the nest.
  [[nodiscard]] bool is_invariant(const Expr& resolved) const;

  [[nodiscard]] std::optional<Affine> affine(const Polynomial& value,
                                             const std::vector<NestLevel>& levels) const;

 private:
  class Walker;

  ir::For& loop_;
  Effects effects_;
  std::deque<Variable> unknowns_;
  VariableSet is_unknown_;
};

}  // namespace accsh::plan
