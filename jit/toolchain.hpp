// LLVM's targets, passes and code generators. Whatever goes wrong in them is thrown as a `Fault`.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "jit/llvm.hpp"
#include "support/diagnostic.hpp"

namespace accsh::jit {

/// For this machine's processor, with all its features.
std::unique_ptr<llvm::TargetMachine> host_machine();

/// For the newest architecture that LLVM knows and a GPU of this compute capability runs.
std::unique_ptr<llvm::TargetMachine> gpu_machine(int architecture);

/// Keeps what LLVM has to say off the standard streams.
void silence(llvm::LLVMContext& context);

/// Verifies the module, then runs passes on it. `pipeline` is spelled as for `opt`. Partial redundancy
/// elimination turns the indices of a tile into phis, and then its accesses are not seen to be neighbours; so
/// code that `has_tiles` goes without.
void run_passes(llvm::Module& module, llvm::TargetMachine& machine, std::string_view pipeline,
                bool has_tiles = false);

std::unique_ptr<llvm::Module> parse_module(const std::string& assembly, llvm::LLVMContext& context);

/// Adds all of `other` to `module`. What both define gets a number after its name.
void link_whole(llvm::Module& module, std::unique_ptr<llvm::Module> other);

/// Defines the functions that `module` declares and `library` has, and makes them internal.
void link_needed(llvm::Module& module, std::unique_ptr<llvm::Module> library);
void link_needed(llvm::Module& module, const std::string& assembly);

std::string generate(llvm::Module& module, llvm::TargetMachine& machine, llvm::CodeGenFileType type);

Fault llvm_failure(std::string_view message);

inline void require(llvm::Error error) {
  if (error) throw llvm_failure(llvm::toString(std::move(error)));
}

template <typename T>
T require(llvm::Expected<T> result) {
  require(result.takeError());
  return std::move(*result);
}

}  // namespace accsh::jit
