// Builds tests that are evaluated before a loop, and so must never fault themselves.
#pragma once

#include <unordered_map>
#include <unordered_set>
#include "plan/code.hpp"

namespace accsh::plan {

/// Whether an access would pass its check. It reads `pointer` twice.
Expr can_access(const Expr& pointer, const Expr& size, std::uint32_t align, bool for_writing);

/// A growing conjunction. A load or a division in it runs only if all before it held and it cannot fault.
class Conjunction {
 public:
  explicit Conjunction(Emitter out) : out_(out) {}

  /// `expr`, for use where the conjunction holds. Equal loads are made once.
  Expr safe(const Expr& expr);

  /// `expr`, made safe and kept in a temporary.
  Expr keep(const Expr& expr);

  void require(const Expr& test);

  /// Requires that `size` bytes at a safe pointer can be accessed, at that alignment.
  void require_access(const Expr& pointer, const Expr& size, std::uint32_t align, bool for_writing);

  /// A constant or a temporary.
  [[nodiscard]] const Expr& holds() const { return holds_; }

 private:
  Emitter out_;
  Expr holds_ = i32(1);
  std::unordered_map<Expr, Expr, SameExpr, SameExpr> kept_;
  std::unordered_set<Expr, SameExpr, SameExpr> required_;
};

}  // namespace accsh::plan
