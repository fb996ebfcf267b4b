// One LLVM module under construction, and a builder that knows how the IR's values look in it.
#pragma once

#include <llvm/ADT/MapVector.h>

#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "jit/closure.hpp"
#include "jit/llvm.hpp"
#include "jit/options.hpp"
#include "jit/safepoints.hpp"

namespace accsh::jit {

/// A complex number is a struct of its two parts. A pointer is a struct that begins with its address:
/// {address, runtime::Bounds*} on the host, {address, base, size} on a GPU.
class Unit {
 public:
  Unit(const llvm::TargetMachine& machine, const Closure& functions, Options choices, bool for_kernel);

  [[nodiscard]] llvm::Type* type_of(Scalar type);
  [[nodiscard]] llvm::SmallVector<llvm::Type*, 3> part_types(Scalar type);

  /// A function takes `hidden_parameters`, then each part of each argument.
  [[nodiscard]] llvm::FunctionType* function_type(const Signature& signature);

  /// The LLVM function for one of the IR.
  llvm::Function* function_for(const ir::Function& function);

  /// Says that a load or store through one unaliased argument never meets those through the others.
  void set_apart(llvm::Instruction& access, const ir::Variable& argument);

  llvm::LLVMContext context;
  llvm::Module module;
  const Closure& closure;
  const Options options;
  const bool is_kernel;
  const bool is_gpu;
  std::vector<llvm::Type*> hidden_parameters;
  std::optional<SafepointCosts> costs = options.polls ? std::optional(SafepointCosts(closure)) : std::nullopt;

 private:
  std::unordered_map<const ir::Function*, llvm::Function*> functions_;
  llvm::MDNode* alias_domain_ = nullptr;
  llvm::MapVector<const ir::Variable*, llvm::MDNode*> alias_scopes_;
};

class Builder : public llvm::IRBuilder<> {
 public:
  explicit Builder(llvm::Function& function);

  [[nodiscard]] llvm::Function& function() const { return function_; }
  llvm::BasicBlock* new_block(const char* name);

  /// Ends the current block with a branch to `block`, and goes on there.
  void fall_into(llvm::BasicBlock* block);

  /// Emits `body` so that it runs only if `condition` holds.
  void when(llvm::Value* condition, llvm::function_ref<void()> body);
  /// The same for a rare case. `body` may end its block.
  void rarely(llvm::Value* condition, llvm::function_ref<void()> body);

  /// Evaluates only the one of two values that `condition` chooses.
  llvm::Value* choose(llvm::Value* condition, llvm::function_ref<llvm::Value*()> chosen,
                      llvm::function_ref<llvm::Value*()> other);

  /// Memory in the function's frame, wherever the builder stands.
  llvm::AllocaInst* new_slot(llvm::Type* type);

  llvm::Value* part(llvm::Value* value, unsigned index);
  /// Those of a struct; any other value is its own only part.
  llvm::SmallVector<llvm::Value*, 3> parts(llvm::Value* value);
  llvm::Value* assemble(llvm::Type* type, llvm::ArrayRef<llvm::Value*> parts);

  llvm::Value* as_integer(llvm::Value* address) { return CreatePtrToInt(address, getInt64Ty()); }
  llvm::Value* at(llvm::Value* address, std::uint64_t bytes) {
    return CreatePtrAdd(address, getInt64(bytes));
  }

  /// Calls a function of this name, which is declared with the types of `arguments` if it is new.
  llvm::CallInst* call(llvm::StringRef name, llvm::Type* result, llvm::ArrayRef<llvm::Value*> arguments);

 private:
  llvm::Function& function_;
};

/// Lets calls of a declared function be moved, merged and dropped. It only reads, and only `memory`.
void mark_pure(llvm::Function& function, llvm::MemoryEffects memory = llvm::MemoryEffects::none());

}  // namespace accsh::jit
