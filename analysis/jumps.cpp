#include "analysis/jumps.hpp"

#include <algorithm>

#include "analysis/effects.hpp"

namespace accsh::analysis {
namespace {

template <typename S, typename Visit>
void visit_exits(std::span<S> code, const std::set<std::uint32_t>& labels, bool in_loop, const Visit& visit) {
  using Inner = std::conditional_t<std::is_const_v<S>, const Block, Block>;
  for (S& stmt : code) {
    bool leaves = stmt.template is<ir::Return>() || (!in_loop && stmt.template is<ir::Break, ir::Continue>());
    for (const std::uint32_t label : jump_targets(stmt)) leaves = leaves || !labels.contains(label);
    if (leaves) {
      visit(stmt);
      continue;
    }
    const bool is_loop = stmt.template is<ir::Loop, ir::For>();
    ir::for_each_block(stmt, std::function<void(Inner&)>([&](Inner& inner) {
                         visit_exits(std::span<S>(inner), labels, in_loop || is_loop, visit);
                       }));
  }
}

}  // namespace

std::set<std::uint32_t> labels_of(std::span<const Stmt> code) {
  std::set<std::uint32_t> labels;
  ir::walk(code, [&](const Stmt& stmt) {
    if (const auto* label = stmt.as<ir::Label>()) labels.insert(label->number);
  });
  return labels;
}

void for_each_exit(std::span<const Stmt> code, const std::function<void(const Stmt&)>& visit) {
  visit_exits(code, labels_of(code), false, visit);
}

void edit_exits(Block& block, const std::function<void(Stmt&)>& visit) {
  visit_exits(std::span(block), labels_of(block), false, visit);
}

bool has_exit(std::span<const Stmt> code) {
  bool found = false;
  for_each_exit(code, [&](const Stmt& /*exit*/) { found = true; });
  return found;
}

LabelUses count_label_uses(std::span<const Stmt> code) {
  LabelUses uses;
  ir::walk(code, [&](const Stmt& stmt) {
    for (const std::uint32_t label : jump_targets(stmt)) ++uses[label];
  });
  return uses;
}

bool is_entered_by_jump(std::span<const Stmt> part, const LabelUses& uses) {
  LabelUses inside = count_label_uses(part);
  return std::ranges::any_of(labels_of(part), [&](std::uint32_t label) {
    return uses.contains(label) && uses.at(label) > inside[label];
  });
}

}  // namespace accsh::analysis
