// Turns expressions of the host into formulas, and formulas into code at the start of a kernel.
#pragma once

#include <functional>
#include <span>

#include "plan/kernel.hpp"
#include "support/futures.hpp"

namespace accsh::plan {

inline bool suits_formula(Scalar type) { return type == Scalar::f32 || type == Scalar::f64; }

/// Cuts a real expression into the formula at its top, which reaches each variable for which `is_future`
/// holds and that it can reach, and the expressions that are that formula's numbers.
std::pair<Formula, std::vector<Expr>> formula_of(const Expr& expr, const VariableTest& is_future);

/// Whether `computing` can be asked for that argument.
bool can_compute(const Kernel& kernel, std::uint32_t argument);

/// The same kernel, but that it computes those arguments. It lasts as long as `kernel`. Null if that has had
/// too many other formulas, as each is compiled.
const KernelInfo* computing(const KernelInfo& kernel, const std::vector<ComputedArgument>& arguments);

}  // namespace accsh::plan
