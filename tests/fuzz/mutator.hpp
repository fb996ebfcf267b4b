// Changes to C text after which it has a fair chance of compiling, as it has not after a change of bytes.
#pragma once

#include <random>
#include <string>

namespace accsh::fuzz {

/// Replaces one token by another of its kind, or repeats, drops or moves a line.
std::string mutate(std::string text, std::minstd_rand& random);

}  // namespace accsh::fuzz
