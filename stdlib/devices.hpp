// How a builtin reaches the devices of the thread that calls it.
#pragma once

#include "runtime/offload.hpp"
#include "stdlib/table.hpp"

namespace accsh::stdlib {

inline runtime::Offload& offload(const Call& call) { return call.thread->runtime().offload(); }

/// The current device.
inline runtime::LockedUnit unit(const Call& call) { return offload(call).unit(*call.thread); }

}  // namespace accsh::stdlib
