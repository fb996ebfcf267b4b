// When compiled code takes over from bytecode, and what it is given.
//
// A spot is compiled once the interpreter has spent on it a fraction of what compiling it will take. So what
// is cold costs nothing, however large, and what is hot loses little. One that an earlier run has compiled is
// taken from the disk cache much sooner. When the change comes affects nothing but speed.
#pragma once

#include "interp/bytecode.hpp"
#include "interp/machine.hpp"

namespace accsh::interp {

/// Gives each spot of fresh code its turns.
void grant_turns(Code& code, const Options& options);

/// For a spot that has had its turns: compiles it, or else lets it wait for one further out, which is then
/// compiled at its next turn. One thread at a time may call this.
void heat_up(Code& code, HotSpot& spot, const Options& options, const runtime::Profile& profile);

}  // namespace accsh::interp
