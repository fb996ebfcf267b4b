// A device that holds back the launches of another: while their code is being compiled
// (waiting_launches.hpp), and to fuse them (fusion/window.hpp). It issues them before anything that could
// tell.
#pragma once

#include <memory>

#include "runtime/device.hpp"

namespace accsh::runtime {

class Runtime;

/// `runtime` has a `Fuser`.
std::unique_ptr<Device> holding_launches(Runtime& runtime, std::unique_ptr<Device> device);

}  // namespace accsh::runtime
