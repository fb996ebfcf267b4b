// Compiles host functions and CPU kernels to native code, through LLVM's ORC.
#pragma once

#include <memory>

#include "ir/fragment.hpp"
#include "jit/disk_cache.hpp"
#include "jit/options.hpp"
#include "plan/passes.hpp"
#include "runtime/code.hpp"

namespace accsh::runtime {
class Runtime;
}

namespace accsh::jit {

/// LLVM starts at the first compilation. Any thread may compile. No code may outlive the compiler.
class NativeCompiler {
 public:
  NativeCompiler(const ir::Program& program, runtime::Runtime& runtime, Options options,
                 const plan::Pipeline& pipeline, DiskCache& cache);
  ~NativeCompiler();
  NativeCompiler(const NativeCompiler&) = delete;
  NativeCompiler& operator=(const NativeCompiler&) = delete;

  // Host code is compiled together with the functions that it calls often, or without a `profile` with those
  // that are small. It finds the others when it calls them. Every global that it names has its memory by now.

  /// Gives what an earlier call gave, if there was one.
  runtime::NativeCode compile(const ir::Function& function, const runtime::Profile* profile);
  runtime::NativeCode compile(ir::Fragment fragment, const runtime::Profile& profile);

  // Code of a kernel that was lowered for the CPU is compiled with all that it calls.
  runtime::NativeCode compile(std::shared_ptr<const ir::LoweredKernel> kernel, const ir::Function& function);
  runtime::NativeCode compile(std::shared_ptr<const ir::LoweredKernel> kernel, ir::Fragment fragment);

  /// Whether the program has since taken the address of a global that compiled code knows no pointer to
  /// reach. Its functions must then be dropped.
  [[nodiscard]] bool is_outdated() const;

  /// For the host functions that are compiled from now on: see `Options::resumes`.
  void set_resumable_checks(bool resumes);

  // No script may be running during these.

  /// Makes room for the functions that the program has gained.
  void catch_up();

  /// These let go of code, as a redefinition demands: that of one host function, and of all.
  void drop(const ir::Function& function);
  void drop_functions();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace accsh::jit
