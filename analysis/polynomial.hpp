// Integer expressions in a normal form, so that the strides of an address can be read off and compared.
#pragma once

#include <functional>
#include <optional>

#include "analysis/variables.hpp"

namespace accsh::analysis {

/// A sum of products of i64 expressions that it does not look into. Its arithmetic wraps at 64 bits.
class Polynomial {
 public:
  Polynomial() = default;
  explicit Polynomial(std::int64_t constant);
  static Polynomial atom(const Expr& expr);

  Polynomial operator+(const Polynomial& other) const;
  Polynomial operator-(const Polynomial& other) const;
  Polynomial operator*(const Polynomial& other) const;
  bool operator==(const Polynomial& other) const { return is_times(1, other); }

  [[nodiscard]] std::size_t hash() const;
  [[nodiscard]] bool is_zero() const { return terms_.empty(); }
  [[nodiscard]] std::optional<std::int64_t> as_constant() const;
  [[nodiscard]] std::int64_t constant_term() const;
  [[nodiscard]] bool is_multiple_of(std::int64_t factor) const;

  /// The small whole number `n` for which this is `n * unit`.
  [[nodiscard]] std::optional<std::int64_t> ratio_to(const Polynomial& unit) const;

  /// What multiplies `counter`, taken once from each term that has it, and the terms that lack it.
  [[nodiscard]] Polynomial coefficient(const Variable* counter) const;
  [[nodiscard]] Polynomial without(const Variable* counter) const;

  [[nodiscard]] Expr expr() const;
  [[nodiscard]] bool any_atom(const std::function<bool(const Expr&)>& matches) const;

 private:
  struct Term {
    std::int64_t factor = 0;
    std::vector<Expr> atoms;
  };
  static bool are_like(const Term& a, const Term& b);
  [[nodiscard]] bool is_times(std::int64_t factor, const Polynomial& unit) const;
  void add_term(const Term& term, std::int64_t times = 1);

  std::vector<Term> terms_;
};

/// A narrow value that was widened. The polynomial is exact only where this lies in the type's range.
struct Widening {
  Polynomial value;
  Expr narrow;
};

/// A pointer as a base, which is no `offset`, and the bytes from there.
struct Address {
  Expr base;
  Polynomial offset;
  std::vector<Widening> widenings;
};

Polynomial polynomial_of(const Expr& integer, std::vector<Widening>& widenings);
Address address_of(const Expr& pointer);

}  // namespace accsh::analysis
