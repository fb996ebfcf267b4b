// The interpreter: runs functions of the IR, each compiled to register bytecode at its first call.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "interp/hot_spot.hpp"
#include "ir/program.hpp"
#include "runtime/code.hpp"

namespace accsh::interp {

class CodeCache;

struct Options {
  bool unchecked = false;  ///< Leave out the bounds checks.

  bool fuses = false;  ///< A product and its sum are rounded once: see `ir::fused_operand`.

  /// Compiles hot code. With none, nothing is counted.
  std::shared_ptr<Optimizer> optimizer;
  std::optional<std::int64_t> compile_after;  ///< So many turns of each spot, whatever that repays.

  /// If set, gives what is to run in the place of each function. It may be called from any thread.
  std::function<const ir::Function&(const ir::Function&, ir::Arena&)> instrument;
};

/// Any number of threads may use one machine at once, and a builtin that it calls may call it again.
class Machine {
 public:
  /// The program and the functions outlive the machine.
  Machine(const ir::Program& program, runtime::Functions& functions, Options options = {});

  /// Runs a defined function, which need not be in `Program::functions`. The globals that it names have
  /// their storage by now.
  void call(runtime::Thread& thread, const ir::Function& function, const runtime::Value* arguments,
            runtime::Value& result);

  /// Gives `KernelCode::run_gang`, which shares ownership of the kernel and outlasts the machine.
  [[nodiscard]] std::function<void(runtime::Thread&)> load(std::shared_ptr<const ir::LoweredKernel> kernel,
                                                           std::shared_ptr<Optimizer> optimizer = nullptr);

  /// Drops the bytecode of a host function. That of its callers must go too, or never run again; and none may
  /// be running.
  void forget(const ir::Function& function);

 private:
  const ir::Program& program_;
  runtime::Functions& functions_;
  Options options_;
  std::shared_ptr<CodeCache> cache_;
};

}  // namespace accsh::interp
