// The last step of linking, when every definition is known.
#pragma once

#include "sema/context.hpp"

namespace accsh::sema {

/// Takes the body from each `inline` function that nothing can reach, if it leads to something that is
/// missing or refused: as for gcc, those are no errors. Reports the refusals that are left.
void drop_unusable_inlines(Context& cx);

/// Reports each function or global that was used and never defined, at its first use.
void report_undefined(Context& cx);

/// Makes each new call fit the function as it was defined, which its caller may not have known.
void fit_calls(Context& cx);

}  // namespace accsh::sema
