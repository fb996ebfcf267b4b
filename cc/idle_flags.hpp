// The flags of gcc, clang, nvc and their linkers that cannot change what a program computes under accsh.
#pragma once

#include <string_view>

namespace accsh::cc {

/// Whether `word` matches one of `patterns`, which blanks separate. In one, `*` stands for any text.
bool matches_one(std::string_view patterns, std::string_view word);

bool is_idle_flag(std::string_view flag);
bool is_idle_linker_flag(std::string_view flag);

}  // namespace accsh::cc
