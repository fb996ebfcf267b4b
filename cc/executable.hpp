// A linked program as a file that runs: two lines for the shell, which hand the file back to accsh-cc.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cc/product.hpp"

namespace accsh::cc {

/// What those lines put before the program's own command line.
constexpr std::string_view run_flag = "--run-linked";

void write_executable(const std::string& path, const Product& program);

/// `arguments` begin with the path of the file. Gives the exit status.
int run_executable(const std::vector<std::string>& arguments);

}  // namespace accsh::cc
