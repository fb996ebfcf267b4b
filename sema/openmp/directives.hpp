// OpenMP's directives, spelled with the constructs that OpenACC's become.
#pragma once

#include "sema/context.hpp"

namespace accsh::sema {

void lower_openmp(Context& cx, const grammar::DirectiveStmt& stmt);

/// For a global that was just defined: between `declare target` and its end, it gets a copy on the device.
void apply_declare_target(Context& cx, ir::Variable& variable);

/// At the end of a unit: reports each directive that still waits for its end, or for its function.
void report_open_directives(Context& cx);

}  // namespace accsh::sema
