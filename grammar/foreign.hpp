// Recognises C++ and Fortran, so that one plain message replaces a page of syntax errors.
#pragma once

#include <optional>

#include "support/diagnostic.hpp"

namespace accsh::grammar {

/// A better report than `first_error`, if the text that it is about is in another language.
std::optional<Diagnostic> foreign_language(const Diagnostic& first_error, const Sources& sources);

}  // namespace accsh::grammar
