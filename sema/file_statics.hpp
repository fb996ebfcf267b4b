// Keeps the `static` names of the files that share the lasting scope apart.
//
// While a file is lowered, each name that it declares `static` stands for what an earlier load of the same
// file made of it, or for nothing. Afterwards the name is visible to later sources, unless something else has
// it that is no file's `static`.
#pragma once

#include "sema/context.hpp"

namespace accsh::sema {

/// Runs `lower`, which lowers `unit` in the lasting scope.
void with_statics_of(Context& cx, const std::string& file, const grammar::Unit& unit,
                     const std::function<void()>& lower);

/// Whether `symbol` is what some file has declared `static` as `name`.
bool is_static_of_file(const Tables& tables, std::string_view name, const Symbol& symbol);

}  // namespace accsh::sema
