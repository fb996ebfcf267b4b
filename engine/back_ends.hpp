// Decides whether the interpreter or compiled code runs each function and kernel, and hands it over.
#pragma once

#include <atomic>
#include <deque>
#include <span>

#include "check/checker.hpp"
#include "engine/stale_code.hpp"
#include "engine/tooling.hpp"
#include "interp/machine.hpp"
#include "jit/native.hpp"
#include "jit/ptx.hpp"
#include "runtime/code.hpp"
#include "runtime/runtime.hpp"

namespace accsh::engine {

/// While a script runs, any of its threads may call and compile.
class BackEnds final : public runtime::Functions, public runtime::KernelProvider {
 public:
  /// With a `checker`, the interpreter runs its version of all code.
  BackEnds(const ir::Program& program, runtime::Runtime& runtime, const Options& options,
           const Instruments& instruments, check::Checker* checker, const plan::Pipeline& pipeline);

  /// Takes in the functions that the program has gained, and drops code. No script may be running.
  void catch_up(const StaleCode& stale);

  /// Turns watches on or off (runtime/watch.hpp). The next `catch_up` drops the code that was made otherwise.
  void set_watching(bool is_watching);

  /// Code has the addresses of most globals built in, so the next `catch_up` drops it.
  void note_moved_global() { has_outdated_code_ = true; }

  [[nodiscard]] const Signature* signature(std::uint32_t index) const override;
  void call(runtime::Thread& thread, std::uint32_t index, const runtime::Value* arguments,
            runtime::Value& result) override;

  runtime::KernelCode compile(const KernelInfo& kernel, const KernelVariant& variant,
                              int architecture) override;

  runtime::KernelCode describe(const KernelInfo& kernel, const KernelVariant& variant) override;
  [[nodiscard]] bool has_checks() const { return !jit_options_.unchecked; }
  runtime::KernelCode compile_fused(const std::shared_ptr<const ir::LoweredKernel>& kernel, int architecture);

  /// A kernel as a launch of unknown size has it when all its run-time tests succeed.
  [[nodiscard]] std::shared_ptr<const ir::LoweredKernel> lower_typical(const KernelInfo& kernel,
                                                                       Processor processor,
                                                                       int architecture) const;
  /// One GPU module with the typical code of these kernels.
  [[nodiscard]] std::string emit(std::span<const KernelInfo* const> kernels, const Emission& emission) const;

 private:
  class HostOptimizer;
  using RunGang = std::function<void(runtime::Thread&)>;

  void start_machine();
  RunGang for_cpu(const std::shared_ptr<const ir::LoweredKernel>& kernel);
  RunGang for_interpreter(const std::shared_ptr<const ir::LoweredKernel>& kernel);
  [[nodiscard]] Host host() const;
  runtime::KernelCode generate(const KernelInfo& kernel, const KernelVariant& variant, int architecture);

  const ir::Program& program_;
  runtime::Runtime& runtime_;
  check::Checker* checker_;
  std::optional<std::int64_t> compile_after_;
  Host wanted_host_;
  Host host_ = Host::automatic;
  jit::Options jit_options_;
  jit::ImageFormat gpu_format_;
  jit::DiskCache cache_;
  jit::NativeCompiler native_;
  std::optional<interp::Machine> machine_;
  std::deque<std::atomic<runtime::Entry>> entries_;  ///< By the function's index; set once it is compiled.
  bool has_outdated_code_ = false;
  bool is_watching_ = false;
};

}  // namespace accsh::engine
