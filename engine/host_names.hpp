// Puts the host program's declarations into an engine, as C text that is compiled like any other.
#pragma once

#include <string>
#include <string_view>

#include "engine/session.hpp"

namespace accsh::engine {

/// Compiles `text`, which declares `name`, and makes the memory of its variables. Nothing of it is run.
/// A name that `is_reserved` cannot be defined by scripts. Throws a `Fault` if the name cannot be used.
void declare_for_host(Session& session, std::string_view name, const std::string& text, bool is_reserved);

/// Whether `declare_for_host` made the variable.
bool is_hosts(const Session& session, const ir::Variable& variable);

/// The fault for a name that no script has defined as a function, or as a variable.
Fault undefined(Session& session, std::string_view name, bool is_function);

}  // namespace accsh::engine
