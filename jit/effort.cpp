#include "jit/effort.hpp"

#include <set>

#include "ir/walk.hpp"

namespace accsh::jit {
namespace {

constexpr const char* no_strength_reduction = "accsh.no-strength-reduction";

/// Strength reduction weighs each address of a loop against the others, to save a few instructions a turn.
constexpr std::size_t most_accesses = 32;

// In LLVM's instructions and blocks.
constexpr std::size_t longest_block = 1500, most_blocks = 1500, most_instructions = 12'000,
                      most_carried_values = 150;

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

}  // namespace

void limit_effort(Unit& unit) {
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
