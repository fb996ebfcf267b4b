// From the address of a function back to the function.
#pragma once

#include "ir/program.hpp"
#include "support/offload.hpp"

namespace accsh::ir {

/// Null unless the address is that of one of the program's functions, or that with a tag in its low bits.
inline const Function* function_at(const Program& program, std::uint64_t address) {
  const std::uint64_t index = (address - function_address(0)) / (function_address(1) - function_address(0));
  return index < program.functions.size() && !program.functions[index]->is_outlined ? program.functions[index]
                                                                                    : nullptr;
}

}  // namespace accsh::ir
