// A module of host functions or of one CPU kernel: what it imports, and how it is entered.
#pragma once

#include <deque>
#include <string>
#include <unordered_map>

#include "jit/host_routines.hpp"
#include "jit/unit.hpp"
#include "runtime/runtime.hpp"

namespace accsh::jit {

/// Every function takes the `runtime::Thread` first.
class HostUnit : public Unit {
 public:
  /// Before the name of a function of libm.
  static constexpr std::string_view math_prefix = "math.";

  /// The code points into `calls`.
  HostUnit(const llvm::TargetMachine& machine, const Closure& functions, Options choices, bool for_kernel,
           runtime::Runtime& owner, std::deque<CallSite>& calls);

  /// Declares an object of the runtime. To LLVM a symbol aliases no other, which it cannot say of a number.
  llvm::GlobalVariable* import_object(const std::string& name, std::uint64_t address, std::uint64_t bytes,
                                      std::uint32_t align);

  /// Declares bounds that never change, and lets LLVM see what they are.
  llvm::Constant* import_bounds(const std::string& name, const runtime::Bounds& bounds, llvm::Constant* base);

  /// The address of something that outlives the code.
  llvm::Constant* literal(const void* address);
  llvm::Constant* literal(CallSite call) { return literal(&calls_.emplace_back(std::move(call))); }

  /// Reads or writes a `runtime::Value`.
  llvm::Value* load_value(Builder& code, Scalar type, llvm::Value* address);
  static void store_value(Builder& code, Scalar type, llvm::Value* value, llvm::Value* address);

  /// Loads what belongs to the runtime, which no store of the script can change.
  llvm::LoadInst* load_state(Builder& code, llvm::Type* type, llvm::Value* address) const;

  /// Defines a function of the form `jit::Entry` that calls `function`.
  void define_entry(const std::string& name, const ir::Function& function);

  runtime::Runtime& runtime;
  Symbols imports = host_routines();
  llvm::Constant* no_bounds = nullptr;

  // For alias analysis, three kinds of memory that never overlap.
  llvm::MDNode* script_memory = nullptr;
  llvm::MDNode* runtime_memory = nullptr;
  llvm::MDNode* unaliased_memory = nullptr;

  /// Scalars whose address the program never takes. A script keeps its counters and pointers in these.
  std::unordered_map<const llvm::Value*, const ir::Variable*> unaliased_globals;

 private:
  std::deque<CallSite>& calls_;
};

/// A `Bounds` can always be read, so loads from it may leave a loop ahead of the checks that need them.
llvm::AttrBuilder bounds_attributes(llvm::LLVMContext& context);

/// Emits the body of each function of the closure.
void emit_host_functions(HostUnit& unit);

}  // namespace accsh::jit
