// Recognises the loops of C whose trip count is known when they start, and makes a `For` of each.
#pragma once

#include <optional>
#include <string>

#include "plan/code.hpp"

namespace accsh::plan {

/// `for (...; index < bound; index += step)` and its kin.
struct CountedLoop {
  Variable* index = nullptr;
  Expr compared;  ///< The index, converted as the test converts it.
  Expr bound;
  Expr step;  ///< i64; negative if the loop runs downward.
  bool is_upward = true;
  bool is_inclusive = false;
};

/// A reason why a loop is not counted, and where.
struct Irregularity {
  Location where;
  std::string reason;
};

/// How often each label is jumped to in a whole function, to tell whether a loop is entered from outside.
using LabelUses = std::map<std::uint32_t, int>;
LabelUses count_label_uses(const Block& block);
bool is_entered_by_jump(const Block& part, const LabelUses& uses);

/// Where `is_promised`, a directive vouches that the bound and the step stay as they are and that the
/// index does not wrap. Otherwise that must be plain from the code.
std::variant<CountedLoop, Irregularity> recognise(const Stmt& loop, const LabelUses& uses, bool is_promised);

/// Emits the loop as a `For` from 0, whose body begins by setting a copy of the index that is its own.
/// The index itself gets its last value only if `keeps_index`.
void emit_counted(ir::Loop loop, const CountedLoop& form, std::shared_ptr<ir::Schedule> schedule,
                  bool keeps_index, Emitter& out);

}  // namespace accsh::plan
