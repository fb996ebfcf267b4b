// What the compiler tells the back ends after a redefinition.
#pragma once

#include <vector>

#include "ir/program.hpp"

namespace accsh::engine {

/// The functions whose bytecode and native code must go. With each that may run again come its callers.
struct StaleCode {
  bool is_all = false;  ///< And all kernels too.
  std::vector<const ir::Function*> functions;
};

}  // namespace accsh::engine
