// Reads the variables of a statement that has faulted from its frame.
#pragma once

#include <vector>

#include "interp/bytecode.hpp"
#include "support/diagnostic.hpp"

namespace accsh::runtime {
class Runtime;
}

namespace accsh::interp {

std::vector<ShownValue> values_at(const Code& code, const Instruction* instruction, std::byte* frame,
                                  runtime::Runtime& runtime);

}  // namespace accsh::interp
