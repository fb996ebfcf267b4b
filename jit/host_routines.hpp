// What native code calls in the runtime. Parameters are only words, so the calling convention is plain.
#pragma once

#include <string>

#include "ir/program.hpp"
#include "jit/linker.hpp"
#include "runtime/fault_details.hpp"
#include "runtime/value.hpp"

namespace accsh::jit {

/// The constant part of a call that goes through the runtime.
struct CallSite {
  const Site* site = nullptr;
  const ir::Builtin* builtin = nullptr;
  Signature signature;                        ///< As the call has it.
  std::vector<runtime::ShownVariable> shown;  ///< Their values follow the arguments of a call that must fail.
};

/// The constant part of a check. A routine that reports its failure takes a word for each of `shown` last.
struct CheckSite {
  const Site* site = nullptr;
  std::vector<runtime::ShownVariable> shown;
};

/// The bits that tell `accsh.fail_access` what was refused.
constexpr std::uint64_t write_access = 1, block_access = 2;

/// Each routine by its name in host_routines.cpp, after "accsh.".
Symbols host_routines();

/// LLVM assembly that defines `accsh.look_up`, which is `PageTable::look_up` spelled out.
std::string host_look_up();

}  // namespace accsh::jit
