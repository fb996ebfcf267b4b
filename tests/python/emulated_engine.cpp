// For the Python package of the tests: engines whose GPU is the emulator, and memory on it.
#include "engine/tooling.hpp"
#include "python/make_engine.hpp"
#include "tests/simt/emulator.hpp"

accsh::Engine accsh::python::make_engine(Options options) {
  return engine::Backstage::make_engine(std::move(options), {.emulator = &simt::driver()});
}

/// The tests call it through ctypes, as CuPy would call `cuMemAlloc`. The host can use the memory too.
extern "C" std::uint64_t allocate_on_emulator(std::size_t bytes) {
  std::uint64_t address = 0;
  accsh::simt::driver().allocate(&address, bytes);
  return address;
}
