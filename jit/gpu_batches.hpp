// A GPU thread runs in order, and stalls at the first use of a load. The driver moves a load up neither past
// a store, since it cannot tell arrays apart, nor past the branch of a check. So each load would wait for the
// one before.
//
//     check a; x = *a; *b = x; check c; y = *c; *d = y;    =>    check a; check c; x = *a; y = *c; *b = x; *d
//     = y;
#pragma once

#include "jit/llvm.hpp"

namespace accsh::jit {

/// In code that is straight but for its checks, puts off all else until up to `most` loads have started. The
/// checks keep their order, and none passes a call.
void batch_loads(llvm::Module& module, unsigned most);

}  // namespace accsh::jit
