// Cuts the code of a hot spot out of its function, and finds the way back into the bytecode.
#pragma once

#include "interp/bytecode.hpp"

namespace accsh::interp {

/// For a loop, its remaining turns. For a label, all that may follow it: in its function, or in this turn of
/// the `For` around it, which no jump may enter. One thread at a time may call this.
ir::Fragment make_fragment(Code& code, const HotSpot& spot);

/// The instruction at which bytecode goes on when a spot's fragment has given `exit`.
std::size_t target_of(const Code& code, const HotSpot& spot, std::int64_t exit);

}  // namespace accsh::interp
