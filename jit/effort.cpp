#include "jit/effort.hpp"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/MDBuilder.h>

#include <set>

#include "ir/walk.hpp"

namespace accsh::jit {
namespace {

constexpr const char* no_strength_reduction = "accsh.no-strength-reduction";

/// Strength reduction weighs each address of a loop against the others, to save a few instructions a turn.
constexpr std::size_t most_accesses = 32;

// In LLVM's instructions and blocks.
constexpr std::size_t longest_block = 1500, most_blocks = 1500, most_instructions = 12'000,
                      most_carried_values = 150, most_cases = 256;

bool has_long_block(const llvm::Function& function) {
  return std::ranges::any_of(function,
                             [](const llvm::BasicBlock& block) { return block.size() > longest_block; });
}

bool carries_many_values(const llvm::BasicBlock& block) {
  return static_cast<std::size_t>(std::distance(block.phis().begin(), block.phis().end())) >
         most_carried_values;
}

bool is_worth_running(llvm::StringRef pass, const llvm::Function& function) {
  if (pass == "SLPVectorizerPass" && std::ranges::any_of(function, carries_many_values)) return false;
  if (pass == "SLPVectorizerPass" || pass == "DSEPass")
    return !has_long_block(function) && function.getInstructionCount() <= most_instructions;
  if (pass == "GVNPass" || pass == "JumpThreadingPass") return function.size() <= most_blocks;
  if (pass == "LoopUnrollPass" || pass == "LoopLoadEliminationPass")
    return function.getInstructionCount() <= most_instructions;
  return true;
}

/// As the script has them: the copies that tiling, range tests and inlining make count once.
std::size_t accesses_in(const Closure& closure) {
  std::set<const Site*> sites;
  std::set<std::array<std::uint32_t, 4>> inlined;
  const auto add = [&](const Site* site) {
    if (site == nullptr || !site->inlined) return static_cast<void>(sites.insert(site));
    inlined.insert({site->where.file, site->where.line, site->where.column, site->where.expansion});
  };
  for (const Definition& definition : closure.definitions()) {
    ir::walk_nodes(*definition.code, [&](const ir::Node& node) {
      if (node.op == ir::Op::load) add(node.access().site);
    });
    ir::walk(*definition.code, [&](const ir::Stmt& stmt) {
      if (const auto* store = stmt.as<ir::Store>()) add(store->access.site);
    });
  }
  return sites.size() + inlined.size();
}

bool has_wide_switch(const llvm::Function& function) {
  return std::ranges::any_of(function, [](const llvm::BasicBlock& block) {
    return block.getTerminator() != nullptr && block.getTerminator()->getNumSuccessors() > most_cases;
  });
}

/// To guess the odds of a branch in a loop, LLVM follows its operand through each place where the cases
/// meet, in a time that is the square of their number. It makes no guess where the odds are stated.
void state_even_odds(llvm::Function& function) {
  const llvm::LoopInfo loops{llvm::DominatorTree(function)};
  llvm::MDNode* even = llvm::MDBuilder(function.getContext()).createBranchWeights(1, 1);
  for (llvm::BasicBlock& block : function) {
    const llvm::Loop* loop = loops.getLoopFor(&block);
    if (loop == nullptr || loop->isLoopExiting(&block)) continue;
    llvm::Instruction* branch = block.getTerminator();
    if (branch->getNumSuccessors() == 2 && !branch->hasMetadata(llvm::LLVMContext::MD_prof))
      branch->setMetadata(llvm::LLVMContext::MD_prof, even);
  }
}

}  // namespace

void limit_effort(Unit& unit) {
  for (llvm::Function& function : unit.module) {
    if (has_wide_switch(function)) state_even_odds(function);
  }
  if (unit.is_kernel && accesses_in(unit.closure) > most_accesses)
    unit.module.addModuleFlag(llvm::Module::Max, no_strength_reduction, 1);
}

void limit_effort(llvm::PassInstrumentationCallbacks& passes) {
  passes.registerShouldRunOptionalPassCallback([](llvm::StringRef pass, const llvm::Any& code) {
    const auto* const* function = llvm::any_cast<const llvm::Function*>(&code);
    return function == nullptr || is_worth_running(pass, **function);
  });
}

std::vector<llvm::StringRef> unwanted_passes(const llvm::Module& module, bool is_for_gpu) {
  std::vector<llvm::StringRef> passes;
  if (module.getModuleFlag(no_strength_reduction) != nullptr) passes.emplace_back("Loop Strength Reduction");
  if (is_for_gpu) return passes;
  // A processor that runs instructions out of order gains next to nothing by it.
  passes.emplace_back("Post RA top-down list latency scheduler");
  if (std::ranges::any_of(module, has_long_block)) passes.emplace_back("Machine Instruction Scheduler");
  return passes;
}

}  // namespace accsh::jit
