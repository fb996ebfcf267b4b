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

/// Whether one call can run long enough to repay a compilation. Counting calls would not tell: a script's
/// hot loop is often at top level, and entered once.
bool repeats(const ir::Function& function) {
  return ir::any_stmt(function.code(), [&](const ir::Stmt& stmt) {
    if (const auto* loop = stmt.as<ir::Loop>()) return ir::constant_of(loop->condition) != 0;
    const auto* call = stmt.as<ir::Call>();
    return stmt.is<ir::For>() || (call != nullptr && call->function == &function);
  });
}

jit::Options for_gpu(jit::Options options, const ir::Program& program) {
  options.unaligned = program.has_unaligned_pointers;
  return options;
}

/// Counts one more entry into the interpreter, as native code makes through a pointer. So many of them take
/// about as long as a compilation.
bool is_called_often(std::atomic<std::uint32_t>& calls) {
  constexpr std::uint32_t often = 50'000;
  return calls.load(std::memory_order_relaxed) >= often ||
         calls.fetch_add(1, std::memory_order_relaxed) >= often;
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

BackEnds::BackEnds(const ir::Program& program, runtime::Runtime& runtime, const Options& options,
                   bool emulates_gpu, check::Checker* checker, const plan::Pipeline& pipeline)
    : program_(program),
      runtime_(runtime),
      checker_(checker),
      wanted_host_(options.host),
      jit_options_{.unchecked = !options.checks,
                   .fast_math = options.fast_math,
                   .polls = runtime.options().limits.is_interruptible},
      gpu_format_(emulates_gpu ? jit::ImageFormat::without_math : jit::ImageFormat::ptx),
      cache_(permissions_of(options).files ? jit::KernelCache::of_user() : jit::KernelCache()),
      machine_(program, *this,
               {.unchecked = !options.checks,
                .is_interpreted = [this](const ir::Function& f) { return !slots_[f.index].is_native; },
                .instrument = instrumenter(checker)}),
      native_(runtime, jit_options_, pipeline) {}

Host BackEnds::host() const {
  const bool follows_device =
      wanted_host_ == Host::automatic && runtime_.offload().choice() == runtime::DeviceChoice::interp;
  return follows_device ? Host::interp : wanted_host_;
}

void BackEnds::catch_up(std::uint64_t revision) {
  if (revision != revision_ || native_.is_outdated() || has_outdated_code_) {
    runtime_.offload().forget_code();
    host_ = host();
    revision_ = revision;
    has_outdated_code_ = false;
    slots_.clear();
    machine_.forget_code();
    native_.drop_functions();
  }
  while (slots_.size() < program_.functions.size()) slots_.emplace_back();
  for (std::size_t index = 0; index < program_.functions.size(); ++index) {
    const ir::Function* function = program_.functions[index];
    Slot& slot = slots_[index];
    if (slot.function == function) continue;
    if (function == &program_.no_function) machine_.forget_code();
    slot.function = function;
    slot.is_native = host_ == Host::native || (host_ == Host::automatic && repeats(*function));
    slot.calls = 0;
  }
}

void BackEnds::set_watching(bool is_watching) {
  if (std::exchange(is_watching_, is_watching) == is_watching) return;
  runtime_.memory().watches.set_on(is_watching);
  native_.set_resumable_checks(is_watching);
  has_outdated_code_ = true;
}

bool BackEnds::is_compiled(const ir::Function& function) const {
  return function.index < slots_.size() && slots_[function.index].entry != nullptr;
}

const Signature* BackEnds::signature(std::uint32_t index) const {
  if (index >= program_.functions.size() || !program_.functions[index]->is_defined) return nullptr;
  return &program_.functions[index]->signature;
}

void BackEnds::call(runtime::Thread& thread, std::uint32_t index, const runtime::Value* arguments,
                    runtime::Value& result) {
  const ir::Function& function = *program_.functions[index];
  Slot& slot = slots_[index];
  if (!slot.is_native && !(host_ == Host::automatic && is_called_often(slot.calls))) {
    machine_.call(thread, function, arguments, result);
    return;
  }
  jit::Entry entry = slot.entry.load(std::memory_order_acquire);
  if (entry == nullptr) {
    entry = native_.entry(function);
    slot.entry.store(entry, std::memory_order_release);
  }
  entry(thread, arguments, result);
}

runtime::KernelCode BackEnds::compile(const KernelInfo& kernel, const KernelVariant& variant,
                                      int architecture) {
  runtime::KernelCode code = generate(kernel, variant, architecture);
  if (is_watching_ || runtime_.options().listener != nullptr) code.accesses = plan::accesses_of(kernel);
  code.only_stores_results = plan::only_stores_results(kernel, variant);
  return code;
}

runtime::KernelCode BackEnds::generate(const KernelInfo& kernel, const KernelVariant& variant,
                                       int architecture) {
  const std::shared_ptr<const ir::LoweredKernel> lowered = lower(kernel, variant, jit_options_);
  switch (variant.processor) {
    case Processor::gpu:
      return jit::compile_for_gpu(*lowered, architecture, for_gpu(jit_options_, program_), gpu_format_,
                                  cache_);
    case Processor::cpu: return native_.compile(lowered);
    case Processor::interpreter: break;
  }
  std::function<void(runtime::Thread&)> run_gang = machine_.load(lowered);
  if (checker_ != nullptr) {
    run_gang = [checker = checker_, run = std::move(run_gang)](runtime::Thread& thread) {
      checker->begin_gang(thread.gang);
      run(thread);
    };
  }
  return {.arguments = lowered->arguments, .scratch = lowered->scratch, .run_gang = std::move(run_gang)};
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
