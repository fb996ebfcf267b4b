#include "jit/linker.hpp"

#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <unwind.h>

#include <cmath>
#include <cstring>

#include "jit/toolchain.hpp"

// The C++ ABI has no header for it.
// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" void __gxx_personality_v0();

namespace accsh::jit {
namespace {

/// Unwinding, block moves, and the intrinsics that some processors have no instruction for.
Symbols implied_symbols() {
  Symbols symbols{
      {"__gxx_personality_v0", number_of(&__gxx_personality_v0)},
      {"_Unwind_Resume", number_of(&_Unwind_Resume)},
      {"memcpy", number_of(&std::memcpy)},
      {"memmove", number_of(&std::memmove)},
      {"memset", number_of(&std::memset)},
      {"fma", number_of<double(double, double, double)>(&std::fma)},
      {"fmaf", number_of(&::fmaf)},
      {"fminl", number_of(&::fminl)},
      {"fmaxl", number_of(&::fmaxl)},
  };
  const auto unary = [&](const std::string& name, double (*of_double)(double), float (*of_float)(float)) {
    symbols.insert({{name, number_of(of_double)}, {name + "f", number_of(of_float)}});
  };
  const auto binary = [&](const std::string& name, double (*of_double)(double, double),
                          float (*of_float)(float, float)) {
    symbols.insert({{name, number_of(of_double)}, {name + "f", number_of(of_float)}});
  };
  unary("floor", ::floor, ::floorf);
  unary("ceil", ::ceil, ::ceilf);
  unary("trunc", ::trunc, ::truncf);
  unary("round", ::round, ::roundf);
  unary("rint", ::rint, ::rintf);
  unary("nearbyint", ::nearbyint, ::nearbyintf);
  binary("fmin", ::fmin, ::fminf);
  binary("fmax", ::fmax, ::fmaxf);
  return symbols;
}

void define(llvm::orc::JITDylib& library, const Symbols& symbols) {
  if (symbols.empty()) return;
  llvm::orc::SymbolMap map;
  for (const auto& [name, address] : symbols) {
    map[library.getExecutionSession().intern(name)] = {llvm::orc::ExecutorAddr(address),
                                                       llvm::JITSymbolFlags::Exported};
  }
  require(library.define(llvm::orc::absoluteSymbols(std::move(map))));
}

}  // namespace

LoadedCode::~LoadedCode() { llvm::consumeError(jit_.getExecutionSession().removeJITDylib(library_)); }

std::uint64_t LoadedCode::address_of(const std::string& symbol) const {
  return require(jit_.lookup(library_, symbol)).getValue();
}

Linker::Linker() {
  // LLJIT insists on a library for the symbols of the process. This one has only those that are listed.
  const auto listed = [this](llvm::orc::LLJIT& jit) -> llvm::Expected<llvm::orc::JITDylibSP> {
    implied_ = &jit.getExecutionSession().createBareJITDylib("implied");
    return implied_;
  };
  jit_ = require(llvm::orc::LLJITBuilder().setProcessSymbolsJITDylibSetup(listed).create());
  // A failure to link comes back from the look-up that began it.
  jit_->getExecutionSession().setErrorReporter(
      [](llvm::Error error) { llvm::consumeError(std::move(error)); });
  define(*implied_, implied_symbols());
}

Linker::~Linker() = default;

std::unique_ptr<LoadedCode> Linker::load(const std::string& object, const Symbols& imports) {
  llvm::orc::JITDylib& library = jit_->getExecutionSession().createBareJITDylib(std::to_string(loaded_++));
  auto code = std::make_unique<LoadedCode>(*jit_, library);
  library.addToLinkOrder(*implied_);
  define(library, imports);
  require(jit_->addObjectFile(library, llvm::MemoryBuffer::getMemBufferCopy(object)));
  return code;
}

}  // namespace accsh::jit
