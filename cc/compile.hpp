// What is done to one source file: its preprocessing, its checks and its rule for Make.
#pragma once

#include "cc/command.hpp"
#include "cc/product.hpp"
#include "shell/console.hpp"

namespace accsh::cc {

/// For an engine that compiles and runs nothing.
Options checking_options(MessageCallback show);

/// Both throw `Error` for a mistake in the source, and write the rule for Make if the command asks for one.
Unit compile(const Command& command, const std::string& path, const shell::Console& console);
std::string preprocess(const Command& command, const std::string& path, const shell::Console& console);

/// Where `-c` puts the object of a source.
std::string object_path(const Command& command, const std::string& source);

}  // namespace accsh::cc
