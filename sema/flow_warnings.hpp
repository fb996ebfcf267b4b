// Warns of what the flow of a function shows for certain: a missing `return`, and a variable with no value.
#pragma once

#include "sema/context.hpp"

namespace accsh::sema {

void warn_of_flow(Context& cx, const ir::Function& function);

}  // namespace accsh::sema
