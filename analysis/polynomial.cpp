#include "analysis/polynomial.hpp"

#include <algorithm>

namespace accsh::analysis {
namespace {

std::int64_t wrapping_sum(std::int64_t a, std::int64_t b) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(a) + static_cast<std::uint64_t>(b));
}

std::int64_t wrapping_product(std::int64_t a, std::int64_t b) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b));
}

/// A polynomial that agrees with `expr` in as many low bits as the type of `expr` has; nothing if the
/// best is `expr` itself.
std::optional<Polynomial> taken_apart(const Expr& expr, std::vector<Widening>& widenings) {
  constexpr std::uint32_t deepest_product = 16;  // Products of sums grow exponentially.
  const auto operand = [&](std::size_t index) { return polynomial_of(expr->operands[index], widenings); };
  switch (expr->op) {
    case Op::constant: {
      const bool is_u32 = expr->type == Scalar::u32;  // Adding 0xFFFFFFFF subtracts 1.
      return Polynomial(is_u32 ? wrap(Scalar::i32, static_cast<std::uint64_t>(expr->integer()))
                               : expr->integer());
    }
    case Op::add: return operand(0) + operand(1);
    case Op::subtract: return operand(0) - operand(1);
    case Op::negate: return Polynomial() - operand(0);
    case Op::multiply:
      if (std::min(expr->operands[0]->depth, expr->operands[1]->depth) > deepest_product) return std::nullopt;
      return operand(0) * operand(1);
    case Op::shift_left: {
      const auto count = ir::constant_of(expr->operands[1]);
      if (!count || *count < 0 || *count >= std::min<std::int64_t>(8LL * size_of(expr->type), 63))
        return std::nullopt;
      return operand(0) * Polynomial(std::int64_t{1} << *count);
    }
    case Op::convert: {
      const Expr& from = expr->operands[0];
      if (!is_integer(from->type)) return std::nullopt;
      auto inner = taken_apart(from, widenings);
      if (!inner) return Polynomial::atom(wide(from));
      if (size_of(from->type) < size_of(expr->type)) widenings.push_back({*inner, from});
      return inner;
    }
    default: return std::nullopt;
  }
}

}  // namespace

Polynomial::Polynomial(std::int64_t constant) { add_term({constant, {}}); }

Polynomial Polynomial::atom(const Expr& expr) {
  Polynomial result;
  result.add_term({1, {expr}});
  return result;
}

bool Polynomial::are_like(const Term& a, const Term& b) {
  return std::ranges::is_permutation(a.atoms, b.atoms, ir::same);
}

void Polynomial::add_term(const Term& term, std::int64_t times) {
  const std::int64_t factor = wrapping_product(term.factor, times);
  const auto like = std::ranges::find_if(terms_, [&](const Term& other) { return are_like(other, term); });
  if (like == terms_.end()) {
    if (factor != 0) terms_.push_back({factor, term.atoms});
    return;
  }
  like->factor = wrapping_sum(like->factor, factor);
  if (like->factor == 0) terms_.erase(like);
}

bool Polynomial::is_times(std::int64_t factor, const Polynomial& unit) const {
  return terms_.size() == unit.terms_.size() && std::ranges::all_of(terms_, [&](const Term& term) {
           return std::ranges::any_of(unit.terms_, [&](const Term& other) {
             return term.factor == wrapping_product(factor, other.factor) && are_like(term, other);
           });
         });
}

Polynomial Polynomial::operator+(const Polynomial& other) const {
  Polynomial sum = *this;
  for (const Term& term : other.terms_) sum.add_term(term);
  return sum;
}

Polynomial Polynomial::operator-(const Polynomial& other) const {
  Polynomial difference = *this;
  for (const Term& term : other.terms_) difference.add_term(term, -1);
  return difference;
}

Polynomial Polynomial::operator*(const Polynomial& other) const {
  constexpr std::size_t most_terms = 64;
  if (terms_.size() > 1 && other.terms_.size() > 1 && terms_.size() * other.terms_.size() > most_terms) {
    return atom(multiply(expr(), other.expr()));
  }
  Polynomial product;
  for (const Term& a : terms_) {
    for (const Term& b : other.terms_) {
      Term term{wrapping_product(a.factor, b.factor), a.atoms};
      term.atoms.insert(term.atoms.end(), b.atoms.begin(), b.atoms.end());
      product.add_term(term);
    }
  }
  return product;
}

std::optional<std::int64_t> Polynomial::as_constant() const {
  const bool is_constant = std::ranges::all_of(terms_, [](const Term& term) { return term.atoms.empty(); });
  return is_constant ? std::optional(constant_term()) : std::nullopt;
}

std::int64_t Polynomial::constant_term() const {
  const auto found = std::ranges::find_if(terms_, [](const Term& term) { return term.atoms.empty(); });
  return found == terms_.end() ? 0 : found->factor;
}

bool Polynomial::is_multiple_of(std::int64_t factor) const {
  return std::ranges::all_of(terms_, [&](const Term& term) { return term.factor % factor == 0; });
}

std::optional<std::int64_t> Polynomial::ratio_to(const Polynomial& unit) const {
  constexpr std::int64_t furthest = 8;
  if (is_zero() && !unit.is_zero()) return 0;
  for (std::int64_t n = -furthest; n <= furthest; ++n) {
    if (is_times(n, unit)) return n;
  }
  return std::nullopt;
}

Polynomial Polynomial::coefficient(const Variable* counter) const {
  Polynomial result;
  for (Term term : terms_) {
    const auto found =
        std::ranges::find_if(term.atoms, [&](const Expr& atom) { return is_read_of(atom, counter); });
    if (found == term.atoms.end()) continue;
    term.atoms.erase(found);
    result.add_term(term);
  }
  return result;
}

Polynomial Polynomial::without(const Variable* counter) const {
  Polynomial result = *this;
  std::erase_if(result.terms_, [&](const Term& term) {
    return std::ranges::any_of(term.atoms, [&](const Expr& atom) { return is_read_of(atom, counter); });
  });
  return result;
}

bool Polynomial::any_atom(const std::function<bool(const Expr&)>& matches) const {
  return std::ranges::any_of(terms_,
                             [&](const Term& term) { return std::ranges::any_of(term.atoms, matches); });
}

std::size_t Polynomial::hash() const {
  std::size_t sum = 0;
  for (const Term& term : terms_) {
    auto product = static_cast<std::size_t>(term.factor);
    for (const Expr& atom : term.atoms) product *= SameExpr()(atom) | 1;
    sum += product;
  }
  return sum;
}

Expr Polynomial::expr() const {
  Expr sum = i64(0);
  for (const Term& term : terms_) {
    if (term.atoms.empty()) continue;
    Expr product = i64(1);
    for (const Expr& atom : term.atoms) product = multiply(product, atom);
    sum = add(sum, multiply(product, i64(term.factor)));
  }
  return add(sum, i64(constant_term()));
}

Polynomial polynomial_of(const Expr& integer, std::vector<Widening>& widenings) {
  auto parts = taken_apart(integer, widenings);
  return parts ? *std::move(parts) : Polynomial::atom(wide(integer));
}

Address address_of(const Expr& pointer) {
  Address address{.base = pointer};
  while (address.base->op == Op::offset) {
    address.offset = polynomial_of(address.base->operands[1], address.widenings) + address.offset;
    address.base = Expr(address.base->operands[0]);
  }
  return address;
}

}  // namespace accsh::analysis
