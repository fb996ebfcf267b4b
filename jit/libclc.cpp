#include "jit/libclc.hpp"

#include <llvm/IR/InstIterator.h>

#include <limits>

#include "jit/unit.hpp"

namespace accsh::jit {
namespace {

using llvm::Value;
constexpr double infinity = std::numeric_limits<double>::infinity();

class Correction {
 public:
  Correction(llvm::Function& function, const std::string& symbol)
      : code_(function), symbol_(symbol), x_(function.getArg(0)), y_(std::prev(function.arg_end())) {}

  void define(std::string_view stem) { code_.CreateRet(value_of(stem)); }

 private:
  Value* value_of(std::string_view stem) {
    if (stem == "pow") return power();
    if (stem == "fmod" || stem == "remainder") return rest();
    if (stem == "lgamma") return code_.CreateSelect(equals(size(x_), infinity), size(x_), original({x_}));
    if (stem == "tgamma") return gamma();
    if (stem == "ilogb") {
      Value* of_nan = llvm::ConstantInt::getSigned(code_.getInt32Ty(), std::numeric_limits<int>::min());
      return code_.CreateSelect(code_.CreateFCmpUNO(x_, x_), of_nan, original({x_}));
    }
    return code_.CreateLdexp(x_, y_);
  }

  /// With a huge exponent, libclc confuses underflow with overflow.
  Value* power() {
    constexpr double huge_exponent = 1 << 14, most_bits = 1100;
    Value* result = original({x_, y_});
    if (x_->getType()->isFloatTy()) return result;
    const auto corrected = [&] {
      Value* bits = code_.CreateFMul(y_, code_.call("_Z4log2d", x_->getType(), {size(x_)}));
      Value* limit = code_.CreateSelect(exceeds(bits, 0), real(infinity), real(0));
      Value* is_beyond = code_.CreateAnd(exceeds(size(bits), most_bits), code_.CreateFCmpORD(result, result));
      Value* is_odd = equals(
          size(code_.CreateFSub(y_, code_.CreateFMul(real(2), whole(code_.CreateFMul(y_, real(0.5)))))), 1);
      return code_.CreateSelect(is_beyond, code_.CreateSelect(is_odd, with_sign(limit, x_), limit), result);
    };
    return code_.choose(exceeds(size(y_), huge_exponent), corrected, [&] { return result; });
  }

  /// libclc takes exp(lgamma(x)), which is exact enough only from 1 to 2. Γ(x + 1) = x Γ(x) leads there.
  Value* gamma() {
    constexpr double farthest = 200;
    Value* is_pole = code_.CreateAnd(code_.CreateFCmpOLT(x_, real(0)), code_.CreateFCmpOEQ(whole(x_), x_));
    Value* is_left_alone = code_.CreateOr(is_pole, code_.CreateFCmpUGT(size(x_), real(farthest)));
    return code_.choose(is_left_alone, [&] { return original({x_}); }, [&] { return gamma_by_steps(); });
  }

  Value* gamma_by_steps() {
    llvm::Type* type = code_.getDoubleTy();
    Value* one = llvm::ConstantFP::get(type, 1);
    Value* argument = code_.new_slot(type);
    Value* factor = code_.new_slot(type);
    code_.CreateStore(code_.CreateFPExt(x_, type), argument);
    code_.CreateStore(one, factor);
    llvm::BasicBlock* test = code_.new_block("test");
    code_.fall_into(test);
    Value* x = code_.CreateLoad(type, argument);
    Value* product = code_.CreateLoad(type, factor);
    const auto step = [&](Value* next_x, Value* next_product) {
      code_.CreateStore(next_x, argument);
      code_.CreateStore(next_product, factor);
      code_.CreateBr(test);
    };
    Value* below = code_.CreateFSub(x, one);
    code_.when(code_.CreateFCmpOGE(below, one), [&] { step(below, code_.CreateFMul(product, below)); });
    code_.when(code_.CreateFCmpOLT(x, one),
               [&] { step(code_.CreateFAdd(x, one), code_.CreateFDiv(product, x)); });
    return code_.CreateFPTrunc(code_.CreateFMul(product, code_.call("_Z6tgammad", type, {x})), x_->getType());
  }

  /// libclc overflows near the largest double, and may lose the sign of a zero. Halving both is exact.
  /// It also misreads subnormal floats, which are normal as doubles.
  Value* rest() {
    if (x_->getType()->isFloatTy()) {
      llvm::Type* wide = code_.getDoubleTy();
      Value* exact = code_.call(symbol_.substr(0, symbol_.size() - 2) + "dd", wide,
                                {code_.CreateFPExt(x_, wide), code_.CreateFPExt(y_, wide)});
      Value* narrow = code_.CreateFPTrunc(exact, x_->getType());
      return code_.CreateSelect(equals(narrow, 0), with_sign(narrow, x_), narrow);
    }
    Value* is_large = code_.CreateAnd(exceeds(size(x_), 0x1p1022), exceeds(size(y_), 1));
    Value* down = code_.CreateSelect(is_large, real(0.5), real(1));
    Value* up = code_.CreateSelect(is_large, real(2), real(1));
    Value* result = code_.CreateFMul(up, original({code_.CreateFMul(x_, down), code_.CreateFMul(y_, down)}));
    return code_.CreateSelect(equals(result, 0), with_sign(result, x_), result);
  }

  Value* original(llvm::ArrayRef<Value*> arguments) {
    return code_.call(symbol_, code_.function().getReturnType(), arguments);
  }
  Value* real(double number) { return llvm::ConstantFP::get(x_->getType(), number); }
  Value* size(Value* value) { return code_.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, value); }
  Value* whole(Value* value) { return code_.CreateUnaryIntrinsic(llvm::Intrinsic::trunc, value); }
  Value* with_sign(Value* value, Value* sign) { return code_.CreateCopySign(value, sign); }
  Value* equals(Value* value, double number) { return code_.CreateFCmpOEQ(value, real(number)); }
  Value* exceeds(Value* value, double number) { return code_.CreateFCmpOGT(value, real(number)); }

  Builder code_;
  const std::string& symbol_;
  Value* x_;
  Value* y_;
};

}  // namespace

bool define_corrected(llvm::Function& function, std::string_view stem, const std::string& symbol) {
  if (!llvm::is_contained({"pow", "fmod", "remainder", "lgamma", "tgamma", "ilogb", "ldexp", "scalbn"}, stem))
    return false;
  Correction(function, symbol).define(stem);
  return true;
}

void saturate_conversions(llvm::Module& module) {
  for (llvm::Function& function : module) {
    if (!function.getName().starts_with("_Z")) continue;
    for (llvm::Instruction& conversion : llvm::make_early_inc_range(llvm::instructions(function))) {
      if (!llvm::isa<llvm::FPToSIInst>(conversion)) continue;
      conversion.replaceAllUsesWith(llvm::IRBuilder<>(&conversion)
                                        .CreateIntrinsic(conversion.getType(), llvm::Intrinsic::fptosi_sat,
                                                         {conversion.getOperand(0)}));
      conversion.eraseFromParent();
    }
  }
}

}  // namespace accsh::jit
