#include "jit/device_math.hpp"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/Bitcode/BitcodeReader.h>

#include "jit/bessel.hpp"
#include "jit/libclc.hpp"
#include "jit/toolchain.hpp"

// cmake/device_math.cmake names the file.
asm(".pushsection .rodata\n"
    ".balign 16\n"
    "accsh_device_math_begin:\n"
    ".incbin \"" ACCSH_DEVICE_MATH_FILE
    "\"\n"
    "accsh_device_math_end:\n"
    ".popsection");
extern "C" [[gnu::visibility("hidden")]] const char accsh_device_math_begin[], accsh_device_math_end[];

namespace accsh::jit {
namespace {

constexpr bool is_libdevice = ACCSH_DEVICE_MATH_IS_LIBDEVICE;

/// Reads only the table of contents. A function is decoded when it is linked.
std::unique_ptr<llvm::Module> open_library(llvm::LLVMContext& context) {
  const auto size = static_cast<std::size_t>(+accsh_device_math_end - +accsh_device_math_begin);
  return require(llvm::getLazyBitcodeModule({{accsh_device_math_begin, size}, "device math"}, context));
}

/// A function's name without the `f` of its `float` form.
std::string stem_of(std::string name, const llvm::FunctionType& type) {
  if (name.ends_with('f') && llvm::any_of(type.params(), std::mem_fn(&llvm::Type::isFloatTy)))
    name.pop_back();
  return name;
}

std::string library_symbol(const std::string& name, const llvm::FunctionType& type) {
  std::string stem = stem_of(name, type);
  const std::string suffix = name.substr(stem.size());
  if (stem == "scalbn") stem = "ldexp";
  if (is_libdevice) return "__nv_" + stem + suffix;

  // OpenCL overloads its functions, and mangles them as C++ does.
  std::string symbol = fmt::format("_Z{}{}", stem.size(), stem);
  for (const llvm::Type* parameter : type.params())
    symbol += parameter->isFloatTy() ? 'f' : parameter->isDoubleTy() ? 'd' : 'i';
  return symbol;
}

/// `llround` and `llrint`, which round and then convert.
bool define_rounding(llvm::Function& function, std::string_view stem) {
  if (stem != "llround" && stem != "llrint") return false;
  Builder code(function);
  llvm::Value* whole = code.CreateUnaryIntrinsic(
      stem == "llround" ? llvm::Intrinsic::round : llvm::Intrinsic::rint, function.getArg(0));
  code.CreateRet(code.CreateFreeze(code.CreateFPToSI(whole, function.getReturnType())));
  return true;
}

/// libdevice may round the largest double up to infinity, though the other side is too short to lengthen it.
bool define_hypot(llvm::Function& function, const std::string& symbol) {
  if (symbol != "__nv_hypot") return false;
  Builder code(function);
  llvm::Value* x = code.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, function.getArg(0));
  llvm::Value* y = code.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, function.getArg(1));
  const auto dwarfs = [&](llvm::Value* longer, llvm::Value* shorter) {
    return code.CreateFCmpOLT(shorter, code.CreateFMul(longer, llvm::ConstantFP::get(x->getType(), 0x1p-27)));
  };
  llvm::Value* length = code.call(symbol, x->getType(), {x, y});
  code.CreateRet(code.CreateSelect(dwarfs(x, y), x, code.CreateSelect(dwarfs(y, x), y, length)));
  return true;
}

/// Gives a body to a function that the library lacks or gets wrong: libdevice's `jn` and `yn` do at zero.
bool define_own(llvm::Function& function, const std::string& stem, const std::string& symbol) {
  const auto symbol_of = [&](const char* name) {
    llvm::Type* real = llvm::Type::getDoubleTy(function.getContext());
    return library_symbol(name, *llvm::FunctionType::get(real, {real}, false));
  };
  const bool has_own_bessel = !is_libdevice || stem.ends_with('n');
  if (has_own_bessel && define_bessel(function, stem, {symbol_of("sin"), symbol_of("cos"), symbol_of("log")}))
    return true;
  return is_libdevice ? define_hypot(function, symbol)
                      : define_rounding(function, stem) || define_corrected(function, stem, symbol);
}

/// libdevice asks how exact to be. LLVM would answer every question with 0, which is right only for flushing.
void ask_for_precision(llvm::Module& module) {
  llvm::Function* reflect = module.getFunction("__nvvm_reflect");
  if (reflect == nullptr) return;
  for (llvm::User* user : llvm::make_early_inc_range(reflect->users())) {
    auto* call = llvm::cast<llvm::CallInst>(user);
    llvm::StringRef question;
    if (llvm::getConstantStringInfo(call->getArgOperand(0), question) &&
        question.starts_with("__CUDA_PREC_")) {
      call->replaceAllUsesWith(llvm::ConstantInt::get(call->getType(), 1));
      call->eraseFromParent();
    }
  }
}

}  // namespace

void link_device_math(GpuUnit& unit) {
  if (unit.math_uses.empty()) return;
  auto library = open_library(unit.context);
  for (const auto& [name, where] : unit.math_uses) {
    llvm::Function& use = *unit.module.getFunction(std::string(math_prefix) + name);
    const std::string stem = stem_of(name, *use.getFunctionType());
    const std::string symbol = library_symbol(name, *use.getFunctionType());
    if (define_own(use, stem, symbol)) {
      use.setLinkage(llvm::GlobalValue::InternalLinkage);
      continue;
    }
    const llvm::Function* definition = library->getFunction(symbol);
    if (definition == nullptr || definition->getFunctionType() != use.getFunctionType()) {
      throw Fault(Kind::no_device_code, where,
                  "{}, the GPU's math library in this build, has no '{}'; call it outside the region",
                  is_libdevice ? "libdevice" : "libclc", name);
    }
    use.replaceAllUsesWith(unit.module.getOrInsertFunction(symbol, use.getFunctionType()).getCallee());
    use.eraseFromParent();
  }
  link_needed(unit.module, std::move(library));
  if (is_libdevice) {
    ask_for_precision(unit.module);
  } else {
    saturate_conversions(unit.module);
  }
  // The library was built for some other GPU, which would keep it from being inlined.
  for (llvm::Function& function : unit.module) {
    for (const char* attribute : {"target-cpu", "target-features", "frame-pointer"})
      function.removeFnAttr(attribute);
  }
}

}  // namespace accsh::jit
