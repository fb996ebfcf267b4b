// Loads object code into this process. The code sees the symbols that it is given, and none of the process's.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>

namespace llvm::orc {
class JITDylib;
class LLJIT;
}  // namespace llvm::orc

namespace accsh::jit {

using Symbols = std::map<std::string, std::uint64_t>;

template <typename T>
std::uint64_t number_of(T* address) {
  return reinterpret_cast<std::uint64_t>(address);
}

/// One object file in memory, for as long as this lives.
class LoadedCode {
 public:
  LoadedCode(llvm::orc::LLJIT& jit, llvm::orc::JITDylib& library) : jit_(jit), library_(library) {}
  ~LoadedCode();
  LoadedCode(const LoadedCode&) = delete;
  LoadedCode& operator=(const LoadedCode&) = delete;

  [[nodiscard]] std::uint64_t address_of(const std::string& symbol) const;

 private:
  llvm::orc::LLJIT& jit_;
  llvm::orc::JITDylib& library_;
};

/// Make it after a target machine, which starts LLVM. It outlives what it loads.
class Linker {
 public:
  Linker();
  ~Linker();
  Linker(const Linker&) = delete;
  Linker& operator=(const Linker&) = delete;

  /// Beside `imports`, the code may use what LLVM's code generator calls of its own accord.
  std::unique_ptr<LoadedCode> load(const std::string& object, const Symbols& imports);

 private:
  std::unique_ptr<llvm::orc::LLJIT> jit_;
  llvm::orc::JITDylib* implied_ = nullptr;
  std::uint64_t loaded_ = 0;
};

}  // namespace accsh::jit
