// Constants, arithmetic, comparisons and conversions.
#include <llvm/ADT/StringSwitch.h>

#include <array>
#include <bit>

#include "analysis/variables.hpp"
#include "ir/exposure.hpp"
#include "ir/rounding.hpp"
#include "ir/walk.hpp"
#include "jit/emitter.hpp"

namespace accsh::jit {
namespace {

using ir::Op;

bool is_comparison(Op op) { return op >= Op::equal && op <= Op::less_equal; }

/// Whether evaluating it costs nothing and cannot fault.
bool is_at_hand(const ir::Expr& expr) {
  return expr->op == Op::constant || (expr->op == Op::read && !expr->variable()->in_memory());
}

/// The name of a math function's `double` form.
std::string_view stem_of(const ir::Builtin& builtin) {
  const bool has_suffix = builtin.signature.result != Scalar::f64;
  return builtin.name.substr(0, builtin.name.size() - (has_suffix ? 1 : 0));
}

/// Only those whose result is exact, and so the same as the C library's.
llvm::Intrinsic::ID intrinsic_for(std::string_view name) {
  return llvm::StringSwitch<llvm::Intrinsic::ID>(name)
      .Case("sqrt", llvm::Intrinsic::sqrt)
      .Case("fabs", llvm::Intrinsic::fabs)
      .Case("copysign", llvm::Intrinsic::copysign)
      .Case("floor", llvm::Intrinsic::floor)
      .Case("ceil", llvm::Intrinsic::ceil)
      .Case("trunc", llvm::Intrinsic::trunc)
      .Case("round", llvm::Intrinsic::round)
      .Case("rint", llvm::Intrinsic::rint)
      .Case("nearbyint", llvm::Intrinsic::nearbyint)
      .Case("fma", llvm::Intrinsic::fma)

      .Default(llvm::Intrinsic::not_intrinsic);
}

}  // namespace

llvm::Value* Emitter::value_of(const ir::Expr& expr) {
  const ir::Node& node = *expr;
  switch (node.op) {
    case Op::constant: return constant(node);
    case Op::read: return read(*node.variable());
    case Op::address: return address_of(*node.variable());
    case Op::function: return without_allocation(function_address(node.function()->index));
    case Op::handle: return handle(node.handle());
    case Op::query: return query(node.query());
    case Op::load: return load(node);
    case Op::equal:
    case Op::not_equal:
    case Op::less:
    case Op::less_equal: return code_.CreateZExt(compare(node), code_.getInt32Ty());
    case Op::convert: return convert(node);
    case Op::select: return select(node);
    case Op::math: return math(node);
    case Op::complex: return code_.assemble(unit_.type_of(node.type), values_of(node.operands));
    case Op::real: return code_.part(value_of(node.operands[0]), 0);
    case Op::imaginary: return code_.part(value_of(node.operands[0]), 1);
    case Op::offset: return place_of(expr).pointer;
    case Op::readable:
    case Op::writable: return code_.CreateZExt(accessible(node), unit_.type_of(node.type));
    case Op::window: {
      const Values operands = values_of(node.operands);
      llvm::Value* address = code_.part(operands[0], 0);
      return code_.assemble(unit_.type_of(Scalar::ptr), {address, code_.as_integer(address), operands[1]});
    }
    default: return is_float(node.type) ? float_arithmetic(node) : integer_arithmetic(node);
  }
}

Emitter::Values Emitter::values_of(const std::vector<ir::Expr>& exprs) {
  Values values;
  for (const ir::Expr& expr : exprs) values.push_back(value_of(expr));
  return values;
}

llvm::Value* Emitter::condition_of(const ir::Expr& expr) {
  return is_comparison(expr->op) ? compare(*expr) : code_.CreateIsNotNull(value_of(expr));
}

llvm::Value* Emitter::zero(Scalar type) {
  return type == Scalar::ptr ? without_allocation(0) : llvm::Constant::getNullValue(unit_.type_of(type));
}

llvm::Value* Emitter::constant(const ir::Node& node) {
  if (!is_float(node.type)) {
    const auto bits = static_cast<std::uint64_t>(node.integer());
    if (node.type == Scalar::ptr) return without_allocation(bits);
    return code_.getInt(llvm::APInt(64, bits).zextOrTrunc(8 * size_of(node.type)));
  }
  llvm::Type* type = unit_.type_of(node.type);
  const long double value = node.floating();
  if (!type->isX86_FP80Ty()) return llvm::ConstantFP::get(type, static_cast<double>(value));
  std::array<std::uint64_t, 2> words{};
  std::memcpy(words.data(), &value, 10);
  return llvm::ConstantFP::get(type,
                               llvm::APFloat(llvm::APFloat::x87DoubleExtended(), llvm::APInt(80, words)));
}

llvm::Value* Emitter::compare(const ir::Node& node) {
  using Test = llvm::CmpInst;
  using Tests = std::array<Test::Predicate, 4>;  // In the order of `Op`.
  constexpr Tests of_floats{Test::FCMP_OEQ, Test::FCMP_UNE, Test::FCMP_OLT, Test::FCMP_OLE};
  constexpr Tests of_signed{Test::ICMP_EQ, Test::ICMP_NE, Test::ICMP_SLT, Test::ICMP_SLE};
  constexpr Tests of_unsigned{Test::ICMP_EQ, Test::ICMP_NE, Test::ICMP_ULT, Test::ICMP_ULE};

  const Scalar type = node.operands[0]->type;
  Values operands = values_of(node.operands);
  if (type == Scalar::ptr) {
    for (llvm::Value*& operand : operands) operand = code_.part(operand, 0);
  }
  const Tests& tests = is_float(type) ? of_floats : is_signed(type) ? of_signed : of_unsigned;
  const std::size_t index = static_cast<std::size_t>(node.op) - static_cast<std::size_t>(Op::equal);
  return code_.CreateCmp(tests[index], operands[0], operands[1]);
}

llvm::Value* Emitter::integer_arithmetic(const ir::Node& node) {
  Values operands;
  for (const ir::Expr& operand : node.operands) {
    const ir::Expr pointer = unit_.options.mirrored ? nullptr : ir::forgotten_pointer(node, operand);
    operands.push_back(pointer ? address_bits(place_of(pointer)) : value_of(operand));
  }
  llvm::Value* left = operands.front();
  llvm::Value* right = operands.back();
  const bool has_sign = is_signed(node.type);
  const auto count = [&] { return code_.CreateAnd(right, 8 * size_of(node.type) - 1); };
  switch (node.op) {
    case Op::negate: return code_.CreateNeg(left);
    case Op::add: return code_.CreateAdd(left, right);
    case Op::subtract: return code_.CreateSub(left, right);
    case Op::multiply: return code_.CreateMul(left, right);
    case Op::minimum:
      return code_.CreateBinaryIntrinsic(has_sign ? llvm::Intrinsic::smin : llvm::Intrinsic::umin, left,
                                         right);
    case Op::maximum:
      return code_.CreateBinaryIntrinsic(has_sign ? llvm::Intrinsic::smax : llvm::Intrinsic::umax, left,
                                         right);
    case Op::bit_and: return code_.CreateAnd(left, right);
    case Op::bit_or: return code_.CreateOr(left, right);
    case Op::bit_xor: return code_.CreateXor(left, right);
    case Op::shift_left: return code_.CreateShl(left, count());
    case Op::shift_right: return has_sign ? code_.CreateAShr(left, count()) : code_.CreateLShr(left, count());
    default: return divide(node, left, right);
  }
}

llvm::Value* Emitter::divide(const ir::Node& node, llvm::Value* left, llvm::Value* right) {
  const bool is_quotient = node.op == Op::divide;
  const auto* const* site = std::get_if<const Site*>(&node.detail);
  const bool is_checked = site != nullptr && *site != nullptr;
  if (is_checked) fail_if(code_.CreateIsNull(right), [&] { fail_division(**site); });
  if (!is_signed(node.type))
    return is_quotient ? code_.CreateUDiv(left, right) : code_.CreateURem(left, right);

  if (is_checked) {
    // The least integer over -1 overflows, so both change their sign first. A remainder is 0 either way,
    // and with the same operands it shares the quotient's instruction.
    llvm::Value* flips = code_.CreateICmpEQ(right, llvm::Constant::getAllOnesValue(right->getType()));
    left = code_.CreateSelect(flips, code_.CreateNeg(left), left);
    right = code_.CreateSelect(flips, llvm::ConstantInt::get(right->getType(), 1), right);
  }
  return is_quotient ? code_.CreateSDiv(left, right) : code_.CreateSRem(left, right);
}

llvm::Value* Emitter::fused(const ir::Node& sum, std::size_t product) {
  llvm::Value* other = product == 1 ? value_of(sum.operands[0]) : nullptr;
  Values operands = values_of(sum.operands[product]->operands);
  operands.push_back(other != nullptr ? other : value_of(sum.operands[1]));
  llvm::Value*& subtracted = operands[product == 1 ? 0 : 2];
  if (sum.op == Op::subtract) subtracted = code_.CreateFNeg(subtracted);
  return code_.CreateIntrinsic(llvm::Intrinsic::fma, {unit_.type_of(sum.type)}, operands);
}

llvm::Value* Emitter::float_arithmetic(const ir::Node& node) {
  const bool accumulates =
      accumulator_ != nullptr && std::ranges::any_of(node.operands, [&](const ir::Expr& operand) {
        return analysis::mentions(operand, accumulator_);
      });
  const std::optional<std::size_t> product =
      unit_.options.fuses && !accumulates ? ir::fused_operand(node) : std::nullopt;
  if (product) return fused(node, *product);

  const Values operands = values_of(node.operands);
  const Builder::FastMathFlagGuard guard(code_);
  if (accumulator_ != nullptr) code_.getFastMathFlags().setAllowContract();
  if (node.is_uncontracted()) code_.getFastMathFlags().setAllowContract(false);
  if (accumulates) {
    code_.getFastMathFlags().setAllowReassoc();
    code_.getFastMathFlags().setNoSignedZeros();
#if LLVM_VERSION_MAJOR >= 21
    // LLVM vectorises `maxnum` only if it is told that there are no NaNs. These pass over one too.
    if (!unit_.is_gpu && node.type != Scalar::f80 && (node.op == Op::minimum || node.op == Op::maximum)) {
      return code_.CreateBinaryIntrinsic(
          node.op == Op::maximum ? llvm::Intrinsic::maximumnum : llvm::Intrinsic::minimumnum, operands[0],
          operands[1]);
    }
#endif
  }
  switch (node.op) {
    case Op::negate: return code_.CreateFNeg(operands[0]);
    case Op::add: return code_.CreateFAdd(operands[0], operands[1]);
    case Op::subtract: return code_.CreateFSub(operands[0], operands[1]);
    case Op::multiply: return code_.CreateFMul(operands[0], operands[1]);
    case Op::divide: return code_.CreateFDiv(operands[0], operands[1]);
    default: return extreme(node.op, operands[0], operands[1]);
  }
}

/// The host spells out what glibc does, as `maxnum` may give either zero, and LLVM 22 makes invalid vector
/// code for a loop that has it in two precisions.
llvm::Value* Emitter::extreme(Op op, llvm::Value* left, llvm::Value* right) {
  if (unit_.is_gpu || left->getType()->isX86_FP80Ty())
    return op == Op::minimum ? code_.CreateMinNum(left, right) : code_.CreateMaxNum(left, right);
  llvm::Value* is_beyond =
      op == Op::minimum ? code_.CreateFCmpOLT(left, right) : code_.CreateFCmpOGT(left, right);
  return code_.CreateSelect(code_.CreateFCmpUNO(right, right), left,
                            code_.CreateSelect(is_beyond, left, right));
}

llvm::Value* Emitter::convert(const ir::Node& node) {
  const Scalar from = node.operands[0]->type;
  if (from == Scalar::ptr && unit_.is_gpu) return address_bits(place_of(node.operands[0]));
  llvm::Value* value = value_of(node.operands[0]);
  llvm::Type* type = unit_.type_of(node.type);
  if (from == Scalar::ptr) return publish(value);
  if (node.type == Scalar::ptr) return look_up(value);
  if (is_float(from))
    return is_float(node.type) ? code_.CreateFPCast(value, type) : float_to_integer(value, node.type);
  if (is_integer(node.type)) return code_.CreateIntCast(value, type, is_signed(from));
  return is_signed(from) ? code_.CreateSIToFP(value, type) : code_.CreateUIToFP(value, type);
}

/// As compilers do it for x86: through a signed int or long, which is the least one if the value is too far
/// out.
llvm::Value* Emitter::float_to_integer(llvm::Value* value, Scalar to) {
  const unsigned width = size_of(to) < 4 || to == Scalar::i32 ? 32 : 64;
  llvm::Value* least = code_.getInt(llvm::APInt::getSignedMinValue(width));
  llvm::Value* limit = llvm::ConstantFP::get(value->getType(), static_cast<double>(1ULL << (width - 1)));
  const auto to_signed = [&](llvm::Value* real) {
    llvm::Value* whole = code_.CreateFreeze(code_.CreateFPToSI(real, least->getType()));
    if (unit_.is_gpu) return whole;
    llvm::Value* magnitude = code_.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, real);
    return code_.CreateSelect(code_.CreateFCmpOLT(magnitude, limit), whole, least);
  };
  llvm::Value* result = to_signed(value);
  if (to != Scalar::u64) return code_.CreateTrunc(result, unit_.type_of(to));
  llvm::Value* high = code_.CreateXor(to_signed(code_.CreateFSub(value, limit)), least);
  return code_.CreateSelect(code_.CreateFCmpOGE(value, limit), high, result);
}

llvm::Value* Emitter::select(const ir::Node& node) {
  llvm::Value* condition = condition_of(node.operands[0]);
  const auto chosen = [&] { return value_of(node.operands[1]); };
  const auto other = [&] { return value_of(node.operands[2]); };
  if (is_integer(node.type) && is_at_hand(node.operands[1]) && is_at_hand(node.operands[2])) {
    llvm::Value* first = chosen();
    return code_.CreateSelect(condition, first, other());
  }
  return code_.choose(condition, chosen, other);
}

llvm::Value* Emitter::math(const ir::Node& node) {
  const Values arguments = values_of(node.operands);
  llvm::Type* type = unit_.type_of(node.type);
  if (type->isFloatTy() || type->isDoubleTy()) {
    if (const Op op = node.builtin()->operation; op != Op::math)
      return extreme(op, arguments[0], arguments[1]);
    if (const auto intrinsic = intrinsic_for(stem_of(*node.builtin())))
      return code_.CreateIntrinsic(intrinsic, {type}, arguments);
    if (ir::is_square(node)) return code_.CreateFMul(arguments[0], arguments[0]);
  } else if (type->isX86_FP80Ty()) {
    const llvm::Intrinsic::ID intrinsic = intrinsic_for(stem_of(*node.builtin()));
    if (intrinsic == llvm::Intrinsic::sqrt || intrinsic == llvm::Intrinsic::fabs)
      return code_.CreateIntrinsic(intrinsic, {type}, arguments);
  }
  return call_math(*node.builtin(), arguments);
}

}  // namespace accsh::jit
