// Compiles host functions and CPU kernels to native code, through LLVM's ORC.
#pragma once

#include <memory>

#include "ir/program.hpp"
#include "jit/options.hpp"
#include "plan/passes.hpp"
#include "runtime/code.hpp"

namespace accsh::runtime {
class Runtime;
}

namespace accsh::jit {

/// How any compiled function is called from outside. The arguments match its signature.
using Entry = void (*)(runtime::Thread& thread, const runtime::Value* arguments, runtime::Value& result);

/// LLVM starts at the first compilation. Any thread may call any member but `drop_functions`.
class NativeCompiler {
 public:
  NativeCompiler(runtime::Runtime& runtime, Options options, const plan::Pipeline& pipeline);
  ~NativeCompiler();
  NativeCompiler(const NativeCompiler&) = delete;
  NativeCompiler& operator=(const NativeCompiler&) = delete;

  /// Compiles a defined function, unless that is done, together with all that it calls by name.
  /// Every global that they name has its memory in the runtime by then.
  Entry entry(const ir::Function& function);

  /// Whether the program has since taken the address of a global that compiled code knows no pointer to
  /// reach. Its functions must then be dropped.
  [[nodiscard]] bool is_outdated() const;

  /// For the host functions that are compiled from now on: see `Options::resumes`.
  void set_resumable_checks(bool resumes);

  /// Frees the code of all host functions, as a redefinition demands. None of it may be running.
  void drop_functions();

  /// Compiles a kernel that was lowered for the CPU. The result keeps it, and must not outlive this.
  runtime::KernelCode compile(std::shared_ptr<const ir::LoweredKernel> kernel);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace accsh::jit
