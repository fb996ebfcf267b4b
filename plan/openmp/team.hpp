// Turns OpenMP's host constructs into plain code: a `parallel` region becomes a function that each thread
// of a team calls, and the constructs that those threads meet become calls of `ir::team_call`.
//
//     omp parallel { a[me] = x; }    =>    fork(region, a, x);      with region(a, x) { a[me] = x; }
#pragma once

#include <optional>
#include <string>

#include "plan/context.hpp"

namespace accsh::plan {

/// Why a `parallel for` needs a team of threads; nothing if it can be a kernel on the host's cores.
std::optional<std::string> reason_for_team(const Context& context, const ir::ComputeDirective& directive,
                                           const Block& body);

/// The shared scalars that each iteration of such a loop sets and then reads. accsh gives each thread its
/// own.
std::vector<Variable*> inferred_privates(const ir::Compute& construct);

/// Where a construct stands.
struct TeamSetting {
  std::string function;
  std::uint32_t label_count = 0;
  bool in_team = false;  ///< Another such construct of the same function is around it.
  bool may_have_tasks = false;
  bool on_device = false;  ///< A `parallel` construct then gives only what each of its threads runs.
};

bool may_make_tasks(const Block& source);

/// `body` is that of the construct, with the constructs in it planned already. So variables are renamed and
/// moved in plain code, and a kernel that a team launches treats them as it would anywhere else.
void emit_team_construct(const Context& context, const ir::ComputeDirective& directive, Block body,
                         const TeamSetting& setting, Emitter& out);

}  // namespace accsh::plan
