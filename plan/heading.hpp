// The beginning of a copy of a function.
#pragma once

#include "ir/program.hpp"

namespace accsh::plan {

/// A defined function like this one, which has yet to get its parameters and its body.
inline ir::Function* copy_heading(const ir::Function& function, ir::Arena& arena) {
  return arena.add(ir::Function{.name = function.name,
                                .where = function.where,
                                .type = function.type,
                                .signature = function.signature,
                                .index = function.index,
                                .is_defined = true,
                                .is_library = function.is_library,
                                .label_count = function.label_count});
}

}  // namespace accsh::plan
