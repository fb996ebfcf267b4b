#include "jit/vector_math.hpp"

#include <dlfcn.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/Transforms/Utils/ModuleUtils.h>

#include <algorithm>
#include <array>

namespace accsh::jit {
namespace {

/// A width of vector, its letter in the names of the x86-64 vector ABI, and what a processor needs for it.
struct Form {
  unsigned bits;
  char letter;
  const char* features;
};
constexpr std::array<Form, 3> forms{{{128, 'b', "+sse2"}, {256, 'd', "+avx2"}, {512, 'e', "+avx512f"}}};

/// Their vector forms miss whole results, such as `log10(1000)`, which programs go on to truncate.
constexpr std::array<std::string_view, 6> inexact{"cbrt", "cbrtf", "exp10", "exp10f", "log10", "log10f"};

/// The library stays in the process, so the address stays good.
void* find_in_libmvec(const std::string& symbol) {
  void* library = dlopen("libmvec.so.1", RTLD_NOW | RTLD_NODELETE);
  if (library == nullptr) return nullptr;
  void* function = dlsym(library, symbol.c_str());
  dlclose(library);
  return function;
}

/// Declares one form of `scalar`, and gives its entry for the attribute that lists them; empty if there is
/// none.
std::string declare_form(HostUnit& unit, const llvm::Function& scalar, std::string_view name,
                         const Form& form) {
  llvm::Type* real = scalar.getReturnType();
  const unsigned lanes = form.bits / real->getScalarSizeInBits();
  const std::string shape = fmt::format("N{}{}", lanes, std::string(scalar.arg_size(), 'v'));
  const std::string symbol = fmt::format("_ZGV{}{}_{}", form.letter, shape, name);
  const void* address = find_in_libmvec(symbol);
  if (address == nullptr) return {};

  llvm::Type* vector = llvm::FixedVectorType::get(real, lanes);
  auto* type =
      llvm::FunctionType::get(vector, llvm::SmallVector<llvm::Type*>(scalar.arg_size(), vector), false);
  llvm::Function* function =
      llvm::Function::Create(type, llvm::GlobalValue::ExternalLinkage, symbol, unit.module);
  mark_pure(*function);
  llvm::appendToCompilerUsed(unit.module, {function});
  unit.imports[symbol] = number_of(address);
  return fmt::format("_ZGV_LLVM_{}_{}({})", shape, scalar.getName().str(), symbol);
}

}  // namespace

void offer_vector_math(HostUnit& unit, const llvm::TargetMachine& machine) {
  std::vector<llvm::Function*> called;
  for (llvm::Function& function : unit.module) {
    const llvm::Type* result = function.getReturnType();
    if (function.getName().starts_with(HostUnit::math_prefix) &&
        (result->isFloatTy() || result->isDoubleTy()))
      called.push_back(&function);
  }
  for (llvm::Function* scalar : called) {
    const std::string_view name = scalar->getName().substr(HostUnit::math_prefix.size());
    if (std::ranges::count(inexact, name) != 0) continue;
    std::vector<std::string> variants;
    for (const Form& form : forms) {
      if (!machine.getMCSubtargetInfo()->checkFeatures(form.features)) continue;
      if (std::string variant = declare_form(unit, *scalar, name, form); !variant.empty())
        variants.push_back(std::move(variant));
    }
    if (!variants.empty()) scalar->addFnAttr("vector-function-abi-variant", llvm::join(variants, ","));
  }
}

}  // namespace accsh::jit
