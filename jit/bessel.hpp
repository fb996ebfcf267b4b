// The Bessel functions, which libclc lacks and libdevice has only in part.
#pragma once

#include <string>
#include <string_view>

#include "jit/llvm.hpp"

namespace accsh::jit {

/// What the math library calls the functions of a double that these are made from.
struct Elementary {
  std::string sine, cosine, logarithm;
};

/// If `stem` is one of j0, j1, jn, y0, y1 and yn, gives `function` a body, in either precision.
/// Errors are a few units in the last place of the function's envelope.
bool define_bessel(llvm::Function& function, std::string_view stem, const Elementary& symbols);

}  // namespace accsh::jit
