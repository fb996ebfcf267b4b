// The accesses of a loop, sorted by array and by the form of their subscripts, so that the dependence
// analysis compares a few groups and not all pairs.
#pragma once

#include "analysis/subscripts.hpp"

namespace accsh::analysis {

/// What an access does, apart from where.
struct Use {
  bool is_write = false;
  bool is_named = false;    ///< Of a scalar, by its name.
  bool is_guessed = false;  ///< A read that was taken for stable with no proof.
  /// For an atomic that gives the same in any order with its like: its operator, or else the constant that it
  /// writes.
  std::optional<ir::ReductionOp> op;
  Expr constant;
  Scalar type = Scalar::none;

  [[nodiscard]] bool is_like(const Use& other) const;
};

/// With row pointers, `row` says which pointer is loaded.
struct Reference {
  std::optional<Subscript> row;
  Subscript bytes;
  Use use;

  [[nodiscard]] std::int64_t offset() const { return bytes.form ? bytes.form->start.constant_term() : 0; }
};

/// References that differ only by a constant, in the order of their offsets.
using Family = std::vector<Reference>;

struct Array {
  Expr base;  ///< Null if it is not the same throughout the nest.
  bool has_rows = false;
  std::string name;
  Objects targets;
  std::vector<Use> uses;  ///< Each kind once.
  std::vector<Family> families;
};

class References {
 public:
  /// `tests` is for the loop, and `body` is its body.
  References(const Nest& nest, const SubscriptTests& tests, const Block& body)
      : nest_(nest), tests_(tests), reads_(body) {}

  /// The access must outlive this.
  void add(const NestAccess& access, bool is_guessed = false);
  [[nodiscard]] const std::vector<Array>& arrays() const { return arrays_; }

 private:
  [[nodiscard]] Use use_of(const NestAccess& access) const;

  const Nest& nest_;
  const SubscriptTests& tests_;
  ReadCounts reads_;
  std::vector<Array> arrays_;
};

/// One reference that covers all the bytes of several of one family, and writes if any does.
Reference hull_of(std::span<const Reference> references);

}  // namespace accsh::analysis
