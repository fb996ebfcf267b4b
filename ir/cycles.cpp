#include "ir/cycles.hpp"

#include "ir/walk.hpp"

namespace accsh::ir {

// The labels of a `Switch` all come after it.
std::set<std::uint32_t> repeating_labels(const Block& code) {
  std::set<std::uint32_t> passed;
  std::set<std::uint32_t> repeating;
  walk(code, [&](const Stmt& stmt) {
    if (const auto* label = stmt.as<Label>()) passed.insert(label->number);
    const auto* jump = stmt.as<Goto>();
    if (jump != nullptr && passed.contains(jump->label)) repeating.insert(jump->label);
  });
  return repeating;
}

}  // namespace accsh::ir
