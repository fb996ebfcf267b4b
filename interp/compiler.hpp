// Compiles one function of the IR to bytecode, in time that is linear in its size.
#pragma once

#include <functional>

#include "interp/bytecode.hpp"
#include "interp/machine.hpp"

namespace accsh::runtime {
class Runtime;
}

namespace accsh::interp {

/// What a function is compiled against.
struct Environment {
  runtime::Runtime& runtime;  ///< Code holds the addresses of its globals.
  Options options;
  std::function<Code*(const ir::Function&)> find_callee;  ///< Null for a function that runs elsewhere.
};

/// Fills in `code` from its function, and sets its entry last.
void compile(Code& code, const Environment& environment);

}  // namespace accsh::interp
