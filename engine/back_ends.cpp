#include "engine/back_ends.hpp"

#include "ir/build.hpp"
#include "ir/verify.hpp"
#include "ir/walk.hpp"
#include "plan/kernel.hpp"
#include "plan/planner.hpp"
#include "plan/residency/accesses.hpp"
#include "runtime/gpu_abi.hpp"
#include "runtime/launch_shape.hpp"
#include "runtime/offload.hpp"

namespace accsh::engine {
namespace {

/// Keeps an empty entry in the disk cache for each hot spot.
class RememberingOptimizer : public interp::Optimizer {
 public:
  explicit RememberingOptimizer(jit::DiskCache& cache) : cache_(cache) {}

  [[nodiscard]] bool was_hot(std::string_view name) const override {
    return cache_.load(cache_.key(name)).has_value();
  }
  void note_hot(std::string_view name) override {
    if (!was_hot(name)) cache_.store(cache_.key(name), "");
  }

 private:
  jit::DiskCache& cache_;
};

/// Compiles the hot parts of one kernel.
class KernelOptimizer final : public RememberingOptimizer {
 public:
  KernelOptimizer(jit::DiskCache& cache, jit::NativeCompiler& native,
                  std::shared_ptr<const ir::LoweredKernel> kernel)
      : RememberingOptimizer(cache), native_(native), kernel_(std::move(kernel)) {}

  runtime::NativeCode compile(const ir::Function& function, const runtime::Profile& /*profile*/) override {
    return native_.compile(kernel_, function);
  }
  runtime::NativeCode compile(ir::Fragment fragment, const runtime::Profile& /*profile*/) override {
    return native_.compile(kernel_, std::move(fragment));
  }

 private:
  jit::NativeCompiler& native_;
  std::shared_ptr<const ir::LoweredKernel> kernel_;
};

jit::Options for_gpu(jit::Options options, const ir::Program& program) {
  options.unaligned = program.has_unaligned_pointers;
  return options;
}

std::shared_ptr<const ir::LoweredKernel> lower(const KernelInfo& kernel, const KernelVariant& variant,
                                               const jit::Options& options) {
  std::shared_ptr<const ir::LoweredKernel> lowered = plan::lower(kernel, variant, !options.unchecked);
  for (const ir::Function* function : lowered->functions) ir::verify(*function);
  return lowered;
}

decltype(interp::Options::instrument) instrumenter(check::Checker* checker) {
  if (checker == nullptr) return nullptr;
  return std::bind_front(&check::Checker::instrument, checker);
}

}  // namespace

class BackEnds::HostOptimizer final : public RememberingOptimizer {
 public:
  explicit HostOptimizer(BackEnds& owner) : RememberingOptimizer(owner.cache_), owner_(owner) {}

  [[nodiscard]] bool is_feeding_gpu() const override {
    constexpr std::uint64_t many = 64;
    return owner_.runtime_.offload().gpu_launches() >= many;
  }

  runtime::NativeCode compile(const ir::Function& function, const runtime::Profile& profile) override {
    runtime::NativeCode code = owner_.native_.compile(function, &profile);
    owner_.entries_[function.index].store(code.entry, std::memory_order_release);
    return code;
  }
  runtime::NativeCode compile(ir::Fragment fragment, const runtime::Profile& profile) override {
    return owner_.native_.compile(std::move(fragment), profile);
  }

 private:
  BackEnds& owner_;
};

BackEnds::BackEnds(const ir::Program& program, runtime::Runtime& runtime, const Options& options,
                   const Instruments& instruments, check::Checker* checker, const plan::Pipeline& pipeline)
    : program_(program),
      runtime_(runtime),
      checker_(checker),
      compile_after_(instruments.compile_after),
      wanted_host_(options.host),
      jit_options_{.unchecked = !options.checks,
                   .fast_math = options.fast_math,
                   .polls = runtime.options().limits.is_interruptible},
      gpu_format_(instruments.emulator != nullptr ? jit::ImageFormat::without_math : jit::ImageFormat::ptx),
      cache_(permissions_of(options).files),
      native_(program, runtime, jit_options_, pipeline, cache_) {
  start_machine();
}

Host BackEnds::host() const {
  if (wanted_host_ != Host::automatic) return wanted_host_;
  if (runtime_.offload().choice() == runtime::DeviceChoice::interp) return Host::interp;
  // The interpreter could not give the bits that reordered arithmetic does.
  return jit_options_.fast_math ? Host::native : Host::automatic;
}

void BackEnds::start_machine() {
  host_ = host();
  machine_.emplace(
      program_, *this,
      interp::Options{
          .unchecked = jit_options_.unchecked,
          .optimizer = host_ == Host::automatic ? std::make_shared<HostOptimizer>(*this) : nullptr,
          .compile_after = compile_after_,

          .instrument = instrumenter(checker_)});
}

void BackEnds::catch_up(const StaleCode& stale) {
  if (stale.is_all || native_.is_outdated() || has_outdated_code_) {
    runtime_.offload().forget_code();
    has_outdated_code_ = false;
    entries_.clear();
    start_machine();
    native_.drop_functions();
  }
  native_.catch_up();
  while (entries_.size() < program_.functions.size()) entries_.emplace_back();
  for (const ir::Function* function :
       stale.is_all ? std::span<const ir::Function* const>() : stale.functions) {
    entries_[function->index] = nullptr;
    machine_->forget(*function);
    native_.drop(*function);
  }
}

void BackEnds::set_watching(bool is_watching) {
  if (std::exchange(is_watching_, is_watching) == is_watching) return;
  runtime_.memory().watches.set_on(is_watching);
  native_.set_resumable_checks(is_watching);
  has_outdated_code_ = true;
}

const Signature* BackEnds::signature(std::uint32_t index) const {
  if (index >= program_.functions.size() || !program_.functions[index]->is_defined) return nullptr;
  return &program_.functions[index]->signature;
}

void BackEnds::call(runtime::Thread& thread, std::uint32_t index, const runtime::Value* arguments,
                    runtime::Value& result) {
  const ir::Function& function = *program_.functions[index];
  std::atomic<runtime::Entry>& slot = entries_[index];
  runtime::Entry entry = slot.load(std::memory_order_acquire);
  if (entry == nullptr && host_ != Host::native) return machine_->call(thread, function, arguments, result);
  if (entry == nullptr) {
    entry = native_.compile(function, nullptr).entry;
    slot.store(entry, std::memory_order_release);
  }
  entry(thread, arguments, result);
}

runtime::KernelCode BackEnds::compile(const KernelInfo& kernel, const KernelVariant& variant,
                                      int architecture) {
  runtime::KernelCode code = generate(kernel, variant, architecture);
  runtime::KernelCode known = describe(kernel, variant);
  code.accesses = std::move(known.accesses);
  if (variant.processor != Processor::gpu) code.looks_up_pointers = known.looks_up_pointers;
  code.expects_fault = known.expects_fault;
  code.only_stores_results = known.only_stores_results;
  return code;
}

runtime::KernelCode BackEnds::describe(const KernelInfo& kernel, const KernelVariant& variant) {
  runtime::KernelCode code{.looks_up_pointers = plan::may_find_pointers(kernel),
                           .uses_heap = plan::may_need_much_memory(kernel),
                           .expects_fault = plan::expects_fault(kernel, variant),
                           .only_stores_results = plan::only_stores_results(kernel, variant)};
  if (is_watching_ || runtime_.options().listener != nullptr) code.accesses = plan::accesses_of(kernel);
  return code;
}

runtime::KernelCode BackEnds::generate(const KernelInfo& kernel, const KernelVariant& variant,
                                       int architecture) {
  const std::shared_ptr<const ir::LoweredKernel> lowered = lower(kernel, variant, jit_options_);
  if (variant.processor == Processor::gpu)
    return jit::compile_for_gpu(*lowered, architecture, for_gpu(jit_options_, program_), gpu_format_,
                                &cache_);
  return {.arguments = lowered->arguments,
          .scratch = lowered->scratch,
          .run_gang = variant.processor == Processor::cpu ? for_cpu(lowered) : for_interpreter(lowered)};
}

runtime::KernelCode BackEnds::compile_fused(const std::shared_ptr<const ir::LoweredKernel>& kernel,
                                            int architecture) {
  if (kernel->variant.processor == Processor::cpu)
    return {.arguments = kernel->arguments, .scratch = kernel->scratch, .run_gang = for_cpu(kernel)};
  jit::Options options = jit_options_;
  options.polls &= kernel->polls;
  return jit::compile_for_gpu(*kernel, architecture, options, gpu_format_, &cache_);
}

BackEnds::RunGang BackEnds::for_cpu(const std::shared_ptr<const ir::LoweredKernel>& kernel) {
  const KernelVariant& variant = kernel->variant;
  if (variant.is_brief && !variant.is_mirrored && !jit_options_.fast_math && host_ != Host::native)
    return machine_->load(kernel, std::make_shared<KernelOptimizer>(cache_, native_, kernel));
  return [code = native_.compile(kernel, *kernel->entry)](runtime::Thread& thread) {
    runtime::Value nothing{};
    code.entry(thread, nullptr, nothing);
  };
}

BackEnds::RunGang BackEnds::for_interpreter(const std::shared_ptr<const ir::LoweredKernel>& kernel) {
  RunGang run = machine_->load(kernel);
  if (checker_ == nullptr) return run;
  return [checker = checker_, run = std::move(run)](runtime::Thread& thread) {
    checker->begin_gang(thread.gang);
    run(thread);
  };
}

std::shared_ptr<const ir::LoweredKernel> BackEnds::lower_typical(const KernelInfo& kernel,
                                                                 Processor processor,
                                                                 int architecture) const {
  const auto& planned = static_cast<const plan::Kernel&>(kernel);
  constexpr std::int64_t side = 4096;
  const runtime::LaunchRequest request{
      .workers = planned.stated_workers,
      .lanes = planned.stated_lanes,
      .has_tensor_cores = architecture >= runtime::gpu::oldest_with_tensor_cores,
      .product_rows = side,
      .product_columns = side,
      .product_depth = side};
  KernelVariant variant = runtime::choose_variant(kernel, request, processor);
  variant.has_distinct_pointers = true;
  for (std::size_t bit = 0; bit < kernel.switches.size(); ++bit) variant.switches |= 1ULL << bit;
  return lower(kernel, variant, jit_options_);
}

std::string BackEnds::emit(std::span<const KernelInfo* const> kernels, const Emission& emission) const {
  std::vector<std::string> modules;
  for (const KernelInfo* kernel : kernels) {
    if (kernel->has_long_double) continue;
    modules.push_back(jit::compile_for_gpu(*lower_typical(*kernel, Processor::gpu, emission.architecture),
                                           emission.architecture, for_gpu(jit_options_, program_),
                                           jit::ImageFormat::llvm_text)
                          .image);
  }
  const bool is_ptx = emission.format == Emission::Format::ptx;
  return jit::join_modules(modules, emission.architecture,
                           is_ptx ? jit::ImageFormat::ptx : jit::ImageFormat::llvm_text);
}

}  // namespace accsh::engine
