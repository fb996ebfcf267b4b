// Which jumps leave a block, and which enter it.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <span>

#include "analysis/terms.hpp"

namespace accsh::analysis {

std::set<std::uint32_t> labels_of(std::span<const Stmt> code);

/// Each `Break`, `Continue`, `Goto`, `Switch` and `Return` that leaves the block.
void for_each_exit(std::span<const Stmt> code, const std::function<void(const Stmt&)>& visit);
void edit_exits(Block& block, const std::function<void(Stmt&)>& visit);
bool has_exit(std::span<const Stmt> code);
inline bool has_exit(const Stmt& stmt) { return has_exit({&stmt, 1}); }

/// How often each label is jumped to in a whole function, to tell whether a part of it is entered from
/// outside.
using LabelUses = std::map<std::uint32_t, int>;
LabelUses count_label_uses(std::span<const Stmt> code);
bool is_entered_by_jump(std::span<const Stmt> part, const LabelUses& uses);

}  // namespace accsh::analysis
