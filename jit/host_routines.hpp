// What native code calls in the runtime. Parameters are only words, so the calling convention is plain.
#pragma once

#include <string>

#include "ir/program.hpp"
#include "jit/linker.hpp"
#include "runtime/value.hpp"

namespace accsh::jit {

/// The constant part of a call that goes through the runtime.
struct CallSite {
  const Site* site = nullptr;
  const ir::Builtin* builtin = nullptr;
  Signature signature;  ///< As the call has it.
};

/// Each routine by its name in host_routines.cpp, after "accsh.".
Symbols host_routines();

/// LLVM assembly that defines `accsh.look_up`, which is `PageTable::look_up` spelled out.
std::string host_look_up();

}  // namespace accsh::jit
