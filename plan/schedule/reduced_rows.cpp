#include "plan/schedule/reduced_rows.hpp"

#include <algorithm>

#include "analysis/mod_ref.hpp"

namespace accsh::plan {
namespace {

/// The partial result that the fold at `index` is for: the statement before it copies that.
Variable* partial_at(const Block& body, std::size_t index) {
  const auto fold = fold_of(body[index]);
  const auto* copy = fold && index > 0 ? body[index - 1].as<ir::Assign>() : nullptr;
  const bool is_copy = copy != nullptr && copy->variable == fold->variable && copy->value->op == Op::read;
  return is_copy && !fold->levels.worker ? copy->value->variable() : nullptr;
}

std::size_t head_length(const Block& body) {
  const auto is_shared = [](const Stmt& stmt) { return ir::any_stmt(stmt, needs_whole_group); };
  return static_cast<std::size_t>(std::ranges::find_if(body, is_shared) - body.begin()) + 1;
}

}  // namespace

bool is_reduced_row(const Block& body) {
  const std::size_t length = head_length(body);
  if (length >= body.size() || has_exit(body)) return false;
  const Block head(body.begin(), body.begin() + static_cast<std::ptrdiff_t>(length));
  const auto is_obstacle = [](const Stmt& stmt) {
    const auto* declare = stmt.as<ir::Declare>();
    return stmt.is<ir::Label>() || (declare != nullptr && declare->variable->in_memory());
  };
  if (schedule_of(head.back()) == nullptr || !schedule_of(head.back())->levels.vector ||
      std::ranges::any_of(head, has_side_effect) || !ModRef(head).assigned_outside().empty() ||
      ir::any_stmt(body, is_obstacle))
    return false;

  bool has_folds = false;
  for (std::size_t index = length; index < body.size(); ++index) {
    if (!ir::any_stmt(body[index], needs_whole_group)) continue;
    if (partial_at(body, index) == nullptr) return false;
    has_folds = true;
  }
  return has_folds;
}

ReducedRow take_apart(Block body) {
  const std::size_t length = head_length(body);
  ReducedRow row;
  for (std::size_t index = 0; index < body.size(); ++index) {
    if (auto fold = fold_of(body[index])) {
      fold->variable = partial_at(body, index);
      // One that no iteration changes has become a constant, and needs no fold.
      if (fold->variable != nullptr) row.folds.push_back(*fold);
    } else {
      Block& part = index >= length ? row.tail : body[index].is<ir::Declare>() ? row.declarations : row.head;
      part.push_back(body[index]);
    }
  }
  return row;
}

}  // namespace accsh::plan
