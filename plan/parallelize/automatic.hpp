// Automatic parallelisation: decides the loops of `kernels`, and those that say `auto`.
// Needs: no dependence through memory (analysis/dependence.hpp), and no scalar that carries a value. What
// only the launch can know is tested there.
//
//     for i <auto> a[i] = b[i];    =>    if (a and b are apart) for i <independent> a[i] = b[i];
//                                        else                   for i <seq> a[i] = b[i];
#pragma once

#include "analysis/dependence.hpp"
#include "plan/context.hpp"

namespace accsh::plan {

/// A verdict for each automatic loop of a nest, in the order of `automatic_loops`. The nest is a `For` of the
/// region's body. Unless `can_test`, a loop that needs a test at launch counts as dependent.
std::vector<Verdict> judge_loops(const Context& context, const RegionAnalyses& analyses, Stmt& nest,
                                 bool can_test);

/// Outer loops first.
std::vector<ir::For*> automatic_loops(Stmt& nest);

/// Makes a loop parallel or sequential as the verdict says, and says why for `--info`.
void settle(const Context& context, ir::For& loop, const Verdict& verdict);
void report_verdict(const Context& context, const Schedule& schedule, const Verdict& verdict);

/// Emits host code for a test, and gives its result. The test cannot fault.
Expr emit_launch_test(const Context& context, const LaunchTest& test, Emitter& out);

/// Emits `best` for where the test holds, and `other` for where it does not, of which `--info` says nothing.
void emit_versions(const Context& context, const LaunchTest& test, Emitter& out,
                   const std::function<void(Emitter&)>& best, const std::function<void(Emitter&)>& other);

/// Settles all that are left in the region, with no tests at launch.
void settle_automatic_loops(const Context& context, Region& region);

}  // namespace accsh::plan
