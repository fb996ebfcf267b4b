#include "engine/nvtx.hpp"

#ifdef ACCSH_HAS_NVTX
#include <nvtx3/nvToolsExt.h>

#include <cstdlib>
#endif

namespace accsh::engine::nvtx {

#ifdef ACCSH_HAS_NVTX
bool has_tool() { return std::getenv("NVTX_INJECTION64_PATH") != nullptr; }
void push(const std::string& name) { nvtxRangePushA(name.c_str()); }
void pop() { nvtxRangePop(); }
#else
bool has_tool() { return false; }
void push(const std::string& /*name*/) {}
void pop() {}
#endif

}  // namespace accsh::engine::nvtx
