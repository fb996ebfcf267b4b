// The Bessel functions, which libclc lacks.
#pragma once

#include <string_view>

#include "jit/llvm.hpp"

namespace accsh::jit {

/// If `stem` is one of j0, j1, jn, y0, y1 and yn, gives `function` a body, in either precision, that needs
/// libclc's `sin`, `cos` and `log`. Errors are a few units in the last place of the function's envelope.
bool define_bessel(llvm::Function& function, std::string_view stem);

}  // namespace accsh::jit
