// The IR as text, for people and tests.
#pragma once

#include <string>

#include "ir/program.hpp"

namespace accsh::ir {

std::string to_string(const Expr& expr);
std::string to_string(const Block& block);
/// `code` is its body, or what the plan has made of that.
std::string to_string(const Function& function, const Block& code);

}  // namespace accsh::ir
