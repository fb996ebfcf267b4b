// The formulas are those of the NIST Digital Library of Mathematical Functions (DLMF).
#include "jit/bessel.hpp"

#include <limits>
#include <numbers>

#include "jit/unit.hpp"

namespace accsh::jit {
namespace {

using llvm::Value;
using std::numbers::pi;

/// A double in the function that is being built. Arithmetic on it emits code.
struct Real {
  Builder* code;
  Value* value;

  [[nodiscard]] Real constant(double number) const {
    return {code, llvm::ConstantFP::get(value->getType(), number)};
  }
  [[nodiscard]] Real apply(llvm::Intrinsic::ID function) const {
    return {code, code->CreateUnaryIntrinsic(function, value)};
  }
  [[nodiscard]] Real apply(const std::string& symbol) const {
    return {code, code->call(symbol, value->getType(), {value})};
  }

  Real operator+(Real other) const { return {code, code->CreateFAdd(value, other.value)}; }
  Real operator-(Real other) const { return {code, code->CreateFSub(value, other.value)}; }
  Real operator*(Real other) const { return {code, code->CreateFMul(value, other.value)}; }
  Real operator/(Real other) const { return {code, code->CreateFDiv(value, other.value)}; }
  Real operator+(double number) const { return *this + constant(number); }
  Real operator*(double number) const { return *this * constant(number); }
  Value* operator<(Real other) const { return code->CreateFCmpOLT(value, other.value); }
  Value* operator==(double number) const { return code->CreateFCmpOEQ(value, constant(number).value); }
};

Real select(Value* condition, Real chosen, Real other) {
  return {chosen.code, chosen.code->CreateSelect(condition, chosen.value, other.value)};
}

/// The values at two neighbouring orders, or any other state of a loop.
using Pair = std::pair<Real, Real>;

Value* pack(Pair pair) {
  llvm::Type* real = pair.first.value->getType();
  return pair.first.code->assemble(llvm::StructType::get(real, real), {pair.first.value, pair.second.value});
}

Pair unpack(Builder* code, Value* pair) { return {{code, code->part(pair, 0)}, {code, code->part(pair, 1)}}; }

/// `for (k = 0; k < count; k++) state = step(k, state)`
Pair repeat(Real count, Pair state, llvm::function_ref<Pair(Real, Pair)> step) {
  Builder& code = *count.code;
  Value* first = pack(state);
  Value* slot = code.new_slot(first->getType());
  Value* counter = code.new_slot(code.getDoubleTy());
  code.CreateStore(first, slot);
  code.CreateStore(count.constant(0).value, counter);
  llvm::BasicBlock* test = code.new_block("test");
  code.fall_into(test);
  const Real k{&code, code.CreateLoad(code.getDoubleTy(), counter)};
  state = unpack(&code, code.CreateLoad(first->getType(), slot));
  code.when(k < count, [&] {
    code.CreateStore(pack(step(k, state)), slot);
    code.CreateStore((k + 1).value, counter);
    code.CreateBr(test);
  });
  return state;
}

/// Orders 0 and 1 by Hankel's expansion (DLMF 10.17.3 and 10.17.4).
Pair far_out(Real x, bool is_second_kind, const Elementary& symbols) {
  constexpr int terms = 20;
  const Real sine = x.apply(symbols.sine);
  const Real cosine = x.apply(symbols.cosine);
  const Real inverse = x.constant(1) / x;
  const auto of_order = [&](int order, Real phase_cosine, Real phase_sine) {
    Real p = x.constant(1), q = x.constant(0), term = p;
    for (int k = 1; k <= terms; k++) {
      const double factor = (4.0 * order - (2 * k - 1) * (2 * k - 1)) / (8 * k);
      term = term * inverse * (k % 2 == 0 ? -factor : factor);
      Real& sum = k % 2 == 0 ? p : q;
      sum = sum + term;
    }
    const Real wave = is_second_kind ? p * phase_sine + q * phase_cosine : p * phase_cosine - q * phase_sine;
    return wave * (inverse * (1 / pi)).apply(llvm::Intrinsic::sqrt);
  };
  return {of_order(0, cosine + sine, sine - cosine), of_order(1, sine - cosine, (sine + cosine) * -1)};
}

/// Orders 0 and 1 from the ratios J(k) / J(k - 1), scaled by DLMF 10.12.4, and Neumann's series (10.23.17).
Pair near_zero(Real x, bool is_second_kind, const Elementary& symbols) {
  constexpr int highest = 66;
  Real ratio = x.constant(0), norm = ratio, even = ratio, odd = ratio;
  for (int k = highest; k >= 1; k--) {
    const int half = k / 2;
    const double sign = half % 2 == 0 ? 1 : -1;
    ratio = x / (x.constant(2 * k) - x * ratio);
    norm = ratio * (norm + (k % 2 == 0 ? 2 : 0));
    even = ratio * (even + (k % 2 == 0 ? 2 * sign / half : 0));
    odd = ratio * (odd + (k % 2 == 1 && k > 1 ? sign * k / (half * (half + 1)) : 0));
  }
  const Real j0 = x.constant(1) / (norm + 1);
  if (!is_second_kind) return {j0, j0 * ratio};
  const Real logarithm = x.apply(symbols.logarithm) + (std::numbers::egamma - std::numbers::ln2);
  const Real scale = j0 * (2 / pi);
  return {scale * (logarithm - even), scale * ((logarithm + -1) * ratio - x.constant(1) / x - odd)};
}

/// For a whole order and an argument that are not negative.
Real bessel(Real order, Real x, bool is_second_kind, const Elementary& symbols) {
  constexpr double far = 25;
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const Pair lowest =
      unpack(x.code, x.code->choose(
                         x < x.constant(far), [&] { return pack(near_zero(x, is_second_kind, symbols)); },
                         [&] { return pack(far_out(x, is_second_kind, symbols)); }));

  // The recurrence (10.6.1) is stable upward for Y, but for J only as far as the order x.
  const Real reached = is_second_kind ? order : select(x < order, x.apply(llvm::Intrinsic::floor), order);
  Real result = repeat(reached, lowest, [&](Real k, Pair at) {
                  return Pair{at.second, select(at.second == -infinity, at.second,
                                                (k + 1) * 2 / x * at.second - at.first)};
                }).first;
  if (is_second_kind) {
    result = select(x == 0, x.constant(-infinity), result);
  } else {
    // The rest of the way by ratios, which settle as they come down from well above the order.
    const Real top = order + (order * 40).apply(llvm::Intrinsic::sqrt).apply(llvm::Intrinsic::floor) + 20;
    const Real steps = select(reached < order, top - reached, x.constant(0));
    result = repeat(steps, {x.constant(0), result}, [&](Real done, Pair state) {
               const Real k = top - done;
               const Real ratio = x / (k * 2 - x * state.first);
               return Pair{ratio, select(order < k, state.second, state.second * ratio)};
             }).second;
  }
  return select(x == infinity, x.constant(0), result);
}

}  // namespace

bool define_bessel(llvm::Function& function, std::string_view stem, const Elementary& symbols) {
  if (!llvm::is_contained({"j0", "j1", "jn", "y0", "y1", "yn"}, stem)) return false;
  const bool is_second_kind = stem[0] == 'y';
  Builder code(function);
  Value* order =
      stem[1] == 'n' ? static_cast<Value*>(function.getArg(0)) : code.getInt32(stem[1] == '1' ? 1 : 0);
  const Real n{&code, code.CreateSIToFP(order, code.getDoubleTy())};
  const Real x{&code, code.CreateFPExt(std::prev(function.arg_end()), code.getDoubleTy())};
  const Real zero = x.constant(0);

  // An odd order changes the sign with its own, and with that of x. Y of a negative x is no number.
  const Real size =
      bessel(n.apply(llvm::Intrinsic::fabs), x.apply(llvm::Intrinsic::fabs), is_second_kind, symbols);
  Value* flips =
      code.CreateAnd(code.CreateTrunc(order, code.getInt1Ty()), code.CreateXor(n < zero, x < zero));
  Real result = select(flips, size * -1, size);
  if (is_second_kind) result = select(x < zero, zero / zero, result);
  code.CreateRet(code.CreateFPTrunc(result.value, function.getReturnType()));
  return true;
}

}  // namespace accsh::jit
