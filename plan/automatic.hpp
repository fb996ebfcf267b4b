// Decides the loops that the program leaves to the compiler: those of `kernels`, and those that say `auto`.
#pragma once

#include "plan/dependence.hpp"

namespace accsh::plan {

/// A verdict for each automatic loop of a nest, in the order of `automatic_loops`. The nest is a `For` of
/// the region's body. Unless `can_test`, a loop that needs a test at launch counts as dependent.
std::vector<Verdict> judge_loops(const Context& context, const Region& region, Stmt& nest, bool can_test);

/// Outer loops first.
std::vector<Schedule*> automatic_loops(const Stmt& nest);

/// Makes a loop parallel or sequential as the verdict says, and says why for `--info`.
void settle(const Context& context, Schedule& schedule, const Verdict& verdict);

/// Emits `best` for where the test holds, and `other` for where it does not, of which `--info` says nothing.
void emit_versions(const Context& context, const LaunchTest& test, Emitter& out,
                   const std::function<void(Emitter&)>& best, const std::function<void(Emitter&)>& other);

/// Settles all that are left in the region, with no tests at launch.
void settle_automatic_loops(const Context& context, Region& region);

}  // namespace accsh::plan
