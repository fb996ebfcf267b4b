// The tests of whether two subscripts of one array can meet. Each gives a condition on what is invariant in
// the nest: a constant where that can be decided now, and otherwise a test for the launch.
#pragma once

#include "analysis/nest.hpp"

namespace accsh::analysis {

/// Which bytes the iterations of a nest reach.
struct Subscript {
  std::optional<Affine> form;
  const std::vector<NestLevel>* levels = nullptr;
  std::int64_t size = 0;
  Expr is_exact = i32(1);  ///< The form holds where this does: no part of the index wraps.
  /// Without a form: the offset, if one run of the loop gives it another element in each iteration, as `k`
  /// from `first[i]` on does.
  Expr own_element;
};

class SubscriptTests {
 public:
  /// For the loop that has `depth` others of the nest around it.
  SubscriptTests(const Nest& nest, std::size_t depth) : nest_(nest), depth_(depth) {}

  /// `size` is 0 if it is not known.
  [[nodiscard]] Subscript subscript_for(const Address& address, const NestAccess& access,
                                        std::int64_t size) const;

  /// The bytes that it reaches in the whole nest.
  [[nodiscard]] std::optional<Interval> reach(const Subscript& subscript) const {
    return reach(subscript, 0, {});
  }

  /// Two different iterations of one run of the loop reach different bytes.
  [[nodiscard]] Expr separate(const Subscript& a, const Subscript& b) const;
  /// One run of the loop reaches different bytes through the two, even in one iteration.
  [[nodiscard]] Expr never_meet(const Subscript& a, const Subscript& b) const;
  /// How many iterations after `a` reached an element `b` does, where that is plain.
  [[nodiscard]] std::optional<std::int64_t> distance(const Subscript& a, const Subscript& b) const;

 private:
  [[nodiscard]] Expr upper_bound(const Expr& count, const std::vector<NestLevel>& outer) const;
  [[nodiscard]] Expr last_count(const std::vector<NestLevel>& levels, std::size_t level) const;
  [[nodiscard]] std::optional<Interval> interval(const Affine& form, const std::vector<NestLevel>& levels,
                                                 std::size_t first, std::int64_t size) const;
  [[nodiscard]] std::optional<Interval> reach(const Subscript& subscript, std::size_t first,
                                              const Polynomial& origin) const;
  [[nodiscard]] bool has_own_element(const Address& address, const NestAccess& access,
                                     std::int64_t size) const;
  [[nodiscard]] Expr cannot_wrap(const Widening& widening, const NestAccess& access) const;
  [[nodiscard]] Expr fit_in_stride(const Subscript& a, const Subscript& b) const;
  [[nodiscard]] Expr delinearize(const Subscript& a, const Subscript& b) const;

  const Nest& nest_;
  std::size_t depth_;
  mutable std::map<const ir::For*, Expr> last_counts_;
};

}  // namespace accsh::analysis
