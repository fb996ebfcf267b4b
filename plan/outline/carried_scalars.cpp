#include "plan/outline/carried_scalars.hpp"

#include "analysis/mod_ref.hpp"
#include "ir/cycles.hpp"
#include "plan/kernel.hpp"

namespace accsh::plan {
namespace {

class ScalarSharing {
 public:
  explicit ScalarSharing(const Block& kernel)
      : locals_(declared(kernel)), reads_(kernel), heads_(ir::repeating_labels(kernel)) {}

  /// `cycle` is the last loop or label that a thread may come back to, or null.
  void block(const Block& code, const Stmt* cycle) {
    for (const Stmt& stmt : code) {
      if (const auto* declare = stmt.as<ir::Declare>()) cycle_of_[declare->variable] = cycle;
      if (const auto* label = stmt.as<ir::Label>(); label && heads_.contains(label->number)) cycle = &stmt;
      const Levels levels = schedule_of(stmt) != nullptr ? schedule_of(stmt)->levels : Levels{};
      if (levels.worker || levels.vector) share(*stmt.as<ir::For>(), cycle);
      const bool repeats = stmt.is<ir::Loop, ir::For>() && !levels.any();
      ir::for_each_block(stmt, [&](const Block& part) { block(part, repeats ? &stmt : cycle); });
    }
  }

 private:
  void share(const ir::For& loop, const Stmt* cycle) const {
    if (loop.schedule->carried.empty()) return;
    const ReadCounts own_reads(loop.body);
    for (Variable* variable : loop.schedule->carried) {
      const auto declaration = cycle_of_.find(variable);
      const bool is_fresh = declaration != cycle_of_.end() && declaration->second == cycle;
      // A later run of the loop may read it, unless the reader may as well be in another gang.
      const bool is_read_later =
          reads_.of(variable) != own_reads.of(variable) || !(is_fresh || loop.schedule->levels.gang);
      if (locals_.contains(variable) && is_read_later) variable->is_address_taken = true;
    }
  }

  VariableSet locals_;
  ReadCounts reads_;
  std::set<std::uint32_t> heads_;
  std::map<const Variable*, const Stmt*> cycle_of_;  ///< At the declaration of each local.
};

}  // namespace

void share_carried_scalars(const Block& kernel) { ScalarSharing(kernel).block(kernel, nullptr); }

}  // namespace accsh::plan
