// Where the module gets its engines. The tests link another definition, whose GPU is the emulator.
#pragma once

#include <accsh/accsh.hpp>

namespace accsh::python {

Engine make_engine(Options options);

}  // namespace accsh::python
