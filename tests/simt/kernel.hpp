// The LLVM module of a GPU kernel, compiled for this machine.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "jit/linker.hpp"
#include "tests/simt/memory.hpp"

namespace accsh::simt {

struct Kernel {
  std::string name;
  void (*run)(const void* parameters) = nullptr;  ///< One thread.
  std::uint64_t parameter_bytes = 0;  ///< 0 if the parameter is the address of a block in device memory.
  std::vector<std::byte> shared_storage;
  Range shared;
  std::unique_ptr<jit::LoadedCode> code;
};

/// Each intrinsic `llvm.nvvm.X` becomes a call of the hook `simt.X`, and `exit` one of `simt.exit`. Ahead of
/// each access comes a call of `simt.access(address, bytes, align, address space, is atomic)`.
class Translator {
 public:
  explicit Translator(jit::Symbols hooks);
  ~Translator();
  Translator(const Translator&) = delete;
  Translator& operator=(const Translator&) = delete;

  /// Throws a `Fault` if the text is no such module. The kernel must not outlive this.
  std::unique_ptr<Kernel> translate(const char* text);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace accsh::simt
