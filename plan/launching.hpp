// The functions of the host that launch kernels, themselves or by calls.
#pragma once

#include <set>
#include <span>
#include <string_view>

#include "plan/context.hpp"

namespace accsh::plan {

using FunctionSet = std::set<const ir::Function*>;

/// Those among `functions`, and the ones that they call and that `was_launching` when they were planned.
/// None if one reads or sets the floating-point environment, which shows where and when a number is computed.
FunctionSet launching_functions(std::span<ir::Function* const> functions,
                                bool (*was_launching)(const ir::Function&));

/// Whether its plan begins by calling that builtin, for a result.
bool begins_by_calling(const ir::Function& function, std::string_view builtin);

/// Whether a planned statement is a launch, or a call of one of those functions.
bool launches(const Stmt& stmt, const FunctionSet& launching);

/// A loop that has no such statement, and that is entered only at its top.
bool is_plain_loop(const Stmt& stmt, const FunctionSet& launching);

}  // namespace accsh::plan
