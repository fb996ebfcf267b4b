// The last step of linking, when every definition is known.
#pragma once

#include "sema/context.hpp"

namespace accsh::sema {

/// Reports each function or global that was used and never defined, at its first use.
void report_undefined(Context& cx);

/// Makes each new call fit the function as it was defined, which its caller may not have known.
void fit_calls(Context& cx);

}  // namespace accsh::sema
