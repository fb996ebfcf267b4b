// A module of host functions or of one CPU kernel: what it imports, and how it is entered.
#pragma once

#include <deque>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "jit/call_table.hpp"
#include "jit/host_routines.hpp"
#include "jit/unit.hpp"
#include "runtime/runtime.hpp"

namespace accsh::jit {

/// What code points to. It holds no address of this process, but takes them from here and from its imports,
/// so that another process can use it too.
struct Literals {
  std::vector<const void*> addresses;
  std::deque<CallSite> calls;
  std::deque<CheckSite> checks;
};

/// Every function takes the `runtime::Thread` first.
class HostUnit : public Unit {
 public:
  /// Before the name of a function of libm.
  static constexpr std::string_view math_prefix = "math.";

  /// The code points into `literals`.
  HostUnit(const llvm::TargetMachine& machine, const Closure& functions, Options choices, bool for_kernel,
           runtime::Runtime& owner, CallTable& calls, Literals& literals);

  /// Declares an object of the runtime. To LLVM a symbol aliases no other, which it cannot say of a number.
  llvm::GlobalVariable* import_object(const std::string& name, std::uint64_t address, std::uint64_t bytes,
                                      std::uint32_t align);

  /// Declares bounds that never change, and lets LLVM see what they are.
  llvm::Constant* import_bounds(const std::string& name, const runtime::Bounds& bounds, llvm::Constant* base);

  /// The address of something that outlives the code.
  llvm::Value* literal(Builder& code, const void* address);
  llvm::Value* literal(Builder& code, CallSite call) {
    return literal(code, &literals_.calls.emplace_back(std::move(call)));
  }

  /// The copies of one check share it, so that LLVM can merge what they do when they fail.
  llvm::Value* literal(Builder& code, CheckSite check);

  /// The address of the `CallTable::Target` with this index, and the number of targets.
  llvm::Value* target_at(Builder& code, llvm::Value* index);
  llvm::Value* target_count(Builder& code);

  /// Stands in for a function that is not compiled yet, and calls it through the runtime.
  llvm::Function* stub_for(const ir::Function& function);

  /// Reads or writes a `runtime::Value`.
  llvm::Value* load_value(Builder& code, Scalar type, llvm::Value* address);
  static void store_value(Builder& code, Scalar type, llvm::Value* value, llvm::Value* address);

  /// Loads what belongs to the runtime, which no store of the script can change.
  llvm::LoadInst* load_state(llvm::IRBuilder<>& code, llvm::Type* type, llvm::Value* address) const;

  /// Defines a function of the form `runtime::Entry` that calls `function`.
  void define_entry(const std::string& name, const ir::Function& function);

  /// After the last function is defined.
  void finish();

  runtime::Runtime& runtime;
  CallTable& table;
  std::unordered_set<const ir::Function*> exported;  ///< Other modules call these.
  Symbols imports = host_routines();
  llvm::Constant* no_bounds = nullptr;

  // For alias analysis, three kinds of memory that never overlap.
  llvm::MDNode* script_memory = nullptr;
  llvm::MDNode* runtime_memory = nullptr;
  llvm::MDNode* unaliased_memory = nullptr;

  /// Scalars whose address the program never takes. A script keeps its counters and pointers in these.
  std::unordered_map<const llvm::Value*, const ir::Variable*> unaliased_globals;

 private:
  llvm::Value* table_head();

  Literals& literals_;
  std::unordered_map<const void*, std::size_t> literal_numbers_;
  std::unordered_map<const Site*, std::vector<const CheckSite*>> checks_;
};

/// A `Bounds` can always be read, so loads from it may leave a loop ahead of the checks that need them.
llvm::AttrBuilder bounds_attributes(llvm::LLVMContext& context);

/// Emits the body of each function of the closure.
void emit_host_functions(HostUnit& unit);

}  // namespace accsh::jit
