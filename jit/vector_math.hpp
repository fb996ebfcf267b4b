// Lets a CPU kernel's loops that call `exp`, `log`, `sin` and the like vectorise.
//
// The vector forms are those of libmvec, which is part of the GNU C library, and is opened when a kernel
// first needs it. A function that it lacks stays a scalar call.
#pragma once

#include "jit/host_unit.hpp"

namespace accsh::jit {

/// Tells the vectoriser of the forms of each math function that `unit` calls, and imports them.
void offer_vector_math(HostUnit& unit, const llvm::TargetMachine& machine);

}  // namespace accsh::jit
