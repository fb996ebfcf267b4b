// Turns OpenMP's host constructs into plain code: a `parallel` region becomes a function that each thread
// of a team calls, and the constructs that those threads meet become calls of `ir::team_call`.
#pragma once

#include <optional>
#include <string>

#include "plan/context.hpp"

namespace accsh::plan {

/// Why a `parallel for` needs a team of threads; nothing if it can be a kernel on the host's cores.
std::optional<std::string> reason_for_team(const ir::Compute& construct);

/// Where a construct stands.
struct TeamSetting {
  std::string function;
  std::uint32_t label_count = 0;
  bool in_team = false;  ///< Another such construct of the same function is around it.
};

/// `body` is that of the construct, with the constructs in it planned already. So variables are renamed and
/// moved in plain code, and a kernel that a team launches treats them as it would anywhere else.
void emit_team_construct(const Context& context, const ir::ComputeDirective& directive, Block body,
                         const TeamSetting& setting, Emitter& out);

/// Gives each team of a `target` region one thread, if its code could tell its threads apart.
void narrow_teams(const Context& context, Region& region, const Block& source);

}  // namespace accsh::plan
