// The answer to `:help NAME`.
#pragma once

#include <string>
#include <string_view>

#include "engine/session.hpp"

namespace accsh::engine {

/// A script's function has the comment above it for its purpose, and one of the library what docs/library.md
/// says. Throws a `Fault` for a name that is neither a function nor a variable.
std::string help_on(Session& session, std::string_view name);

}  // namespace accsh::engine
