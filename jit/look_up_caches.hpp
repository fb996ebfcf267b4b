// Gives a look-up in a loop a cache of one entry, where it is likely to find the same allocation each time: a
// member that LLVM must load again after every store, or a cursor that is kept in a struct.
//
//     bounds = look_up(address);    =>    if (address - last->base >= last->size) last = look_up(address);
//                                         bounds = last;
//
// A stray pointer may lie inside another allocation than its own, so while there are any, every cache misses.
#pragma once

#include "jit/host_unit.hpp"

namespace accsh::jit {

/// For an optimised module, whose look-ups are still calls. Gives whether it has changed.
bool cache_look_ups(HostUnit& unit);

}  // namespace accsh::jit
