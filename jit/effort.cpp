#include "jit/effort.hpp"

#include <set>

#include "ir/walk.hpp"

namespace accsh::jit {
namespace {

constexpr const char* no_strength_reduction = "accsh.no-strength-reduction";
constexpr const char* no_slp = "accsh.no-slp";

/// Strength reduction weighs each address of a loop against the others, to save a few instructions a turn.
constexpr std::size_t most_accesses = 32;

/// Host code of this size is an application's set-up and checking; its hot loops still vectorise.
constexpr unsigned most_host_instructions = 20'000;

/// As the script has them: the copies that tiling and range tests make count once.
std::size_t accesses_in(const Closure& closure) {
  std::set<const Site*> sites;
  for (const Definition& definition : closure.definitions()) {
    ir::walk_nodes(*definition.code, [&](const ir::Node& node) {
      if (node.op == ir::Op::load) sites.insert(node.access().site);
    });
    ir::walk(*definition.code, [&](const ir::Stmt& stmt) {
      if (const auto* store = stmt.as<ir::Store>()) sites.insert(store->access.site);
    });
  }
  return sites.size();
}

}  // namespace

void limit_effort(Unit& unit) {
  const auto set = [&](const char* flag) { unit.module.addModuleFlag(llvm::Module::Max, flag, 1); };
  if (unit.is_kernel && accesses_in(unit.closure) > most_accesses) set(no_strength_reduction);
  if (!unit.is_kernel && unit.module.getInstructionCount() > most_host_instructions) set(no_slp);
}

bool wants_strength_reduction(const llvm::Module& module) {
  return module.getModuleFlag(no_strength_reduction) == nullptr;
}
bool wants_slp(const llvm::Module& module) { return module.getModuleFlag(no_slp) == nullptr; }

}  // namespace accsh::jit
