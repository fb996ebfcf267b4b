#include "jit/recursion.hpp"

#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "analysis/cost.hpp"
#include "ir/walk.hpp"

namespace accsh::jit {
namespace {

std::vector<llvm::CallBase*> calls_in(llvm::Function& caller, const llvm::Function& callee) {
  std::vector<llvm::CallBase*> calls;
  for (llvm::Instruction& instruction : llvm::instructions(caller)) {
    if (auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
        call != nullptr && call->getCalledFunction() == &callee)
      calls.push_back(call);
  }
  return calls;
}

/// How many levels of a recursion fit in one function.
int levels_for(std::uint64_t nodes, std::uint64_t calls) {
  constexpr std::uint64_t most_nodes = 600;
  constexpr int most_levels = 4;
  int levels = 1;
  for (std::uint64_t copies = calls, total = nodes * (1 + calls); total <= most_nodes && levels < most_levels;
       ++levels) {
    copies *= calls;
    total += nodes * copies;
  }
  return levels;
}

}  // namespace

void unroll_recursions(Unit& unit) {
  for (const Definition& definition : unit.closure.definitions()) {
    llvm::Function& function = *unit.function_for(*definition.function);
    const std::size_t calls = calls_in(function, function).size();
    // A function with loops spends its time in those.
    if (calls == 0 || ir::contains<ir::For, ir::Loop>(*definition.code)) continue;
    llvm::Function* level = &function;
    for (int count = levels_for(analysis::cost_of(*definition.code).nodes, calls); count > 1; --count) {
      llvm::ValueToValueMapTy names;
      llvm::Function* next = llvm::CloneFunction(level, names);
      next->addFnAttr(llvm::Attribute::AlwaysInline);
      for (llvm::CallBase* call : calls_in(*level, function)) call->setCalledFunction(next);
      level = next;
    }
  }
}

}  // namespace accsh::jit
