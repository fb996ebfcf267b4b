#include "plan/carried_scalars.hpp"

#include "plan/effects.hpp"
#include "plan/kernel.hpp"

namespace accsh::plan {
namespace {

/// The labels that a `goto` jumps back to.
std::set<std::uint32_t> heads_of_cycles(const Block& code) {
  std::set<std::uint32_t> passed;
  std::set<std::uint32_t> heads;
  ir::walk(code, [&](const Stmt& stmt) {
    if (const auto* label = stmt.as<ir::Label>()) passed.insert(label->number);
    if (const auto* jump = stmt.as<ir::Goto>(); jump && passed.contains(jump->label))
      heads.insert(jump->label);
  });
  return heads;
}

class Sharing {
 public:
  explicit Sharing(const Block& kernel)
      : locals_(declared(kernel)), reads_(kernel), heads_(heads_of_cycles(kernel)) {}

  /// `fresh` holds what was declared since the last place that a thread may come back to.
  void block(const Block& code, VariableSet fresh) const {
    for (const Stmt& stmt : code) {
      if (const auto* declare = stmt.as<ir::Declare>()) fresh.insert(declare->variable);
      if (const auto* label = stmt.as<ir::Label>(); label && heads_.contains(label->number)) fresh.clear();
      const Levels levels = schedule_of(stmt) != nullptr ? schedule_of(stmt)->levels : Levels{};
      if (levels.worker || levels.vector) share(*stmt.as<ir::For>(), fresh);
      const bool repeats = stmt.is<ir::Loop, ir::For>() && !levels.any();
      ir::for_each_block(stmt, [&](const Block& part) { block(part, repeats ? VariableSet{} : fresh); });
    }
  }

 private:
  void share(const ir::For& loop, const VariableSet& fresh) const {
    const Reads own_reads(loop.body);
    for (Variable* variable : loop.schedule->carried) {
      // A later run of the loop may read it, unless the reader may as well be in another gang.
      const bool is_read_later = reads_.of(variable) != own_reads.of(variable) ||
                                 !(fresh.contains(variable) || loop.schedule->levels.gang);
      if (locals_.contains(variable) && is_read_later) variable->is_address_taken = true;
    }
  }

  VariableSet locals_;
  Reads reads_;
  std::set<std::uint32_t> heads_;
};

}  // namespace

void share_carried_scalars(const Block& kernel) { Sharing(kernel).block(kernel, {}); }

}  // namespace accsh::plan
