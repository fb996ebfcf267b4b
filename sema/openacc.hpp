// OpenACC's directives, checked and put in the form of ir/directive.hpp.
#pragma once

#include <span>

#include "sema/context.hpp"

namespace accsh::sema {

void lower_openacc(Context& cx, const grammar::DirectiveStmt& stmt);

bool is_declare(const grammar::Directive& directive);

/// A `declare` in a function, which is `items[0]`, and the rest of its block.
void lower_declare_region(Context& cx, std::span<const grammar::Stmt* const> items);

/// Gives a global a copy on the device from here on.
void declare_on_device(Context& cx, std::vector<ir::DataItem> items, Location where);

}  // namespace accsh::sema
