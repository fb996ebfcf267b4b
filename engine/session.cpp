#include "engine/session.hpp"

#include "engine/report.hpp"
#include "runtime/offload.hpp"

namespace accsh::engine {
namespace {

runtime::DeviceChoice choice_of(Device device) {
  switch (device) {
    case Device::gpu: return runtime::DeviceChoice::gpu;
    case Device::cpu: return runtime::DeviceChoice::cpu;
    case Device::interp: return runtime::DeviceChoice::interp;
    case Device::automatic: break;
  }
  return runtime::DeviceChoice::automatic;
}

stdlib::Options library_options(const Options& options) {
  return {.allow_files = !options.sandboxed,
          .allow_environment = !options.sandboxed,
          .arguments = options.arguments.empty() ? std::vector<std::string>{"accsh"} : options.arguments};
}

/// The host program can tell whether kernels have ended. The fault of one came before any of later host code.
std::optional<int> run_caught_up(runtime::Thread& thread, const std::function<std::optional<int>()>& code) {
  std::optional<int> status;
  try {
    status = code();
  } catch (const Fault&) {
    thread.catch_up();
    throw;
  }
  thread.catch_up();
  return status;
}

}  // namespace

Session::Session(Options options, Instruments instruments)
    : options_(std::move(options)),
      instruments_(std::move(instruments)),
      reporter_(sources_, instruments_.on_activity, instruments_.profiles),
      runtime_(std::in_place, runtime_options()),
      library_(std::in_place, *runtime_, library_options(options_)),
      thread_(std::in_place, *runtime_),
      compiler_(sources_, *library_, options_, instruments_,
                [this] { return runtime_->offload().resolve() == runtime::DeviceChoice::gpu; }),
      back_ends_(compiler_.program(), *runtime_, options_, instruments_.emulator != nullptr) {
  runtime_->functions = &back_ends_;
  runtime_->kernels = &back_ends_;
  // Devices start when a region needs one, but a demand that cannot be met should not go unseen.
  if (runtime_->offload().choice() == runtime::DeviceChoice::gpu) runtime_->offload().resolve();
}

// The runtime is made first, but it holds kernels and sites of the stages above it, so it ends before them.
Session::~Session() {
  thread_.reset();
  library_.reset();
  runtime_.reset();
}

runtime::RuntimeOptions Session::runtime_options() {
  const bool listens = instruments_.on_activity || instruments_.profiles;
  return {.device = choice_of(options_.device),
          .threads = options_.threads,
          .output = options_.on_output,
          .cuda = instruments_.emulator,
          .listener = listens ? &reporter_ : nullptr};
}

std::optional<int> Session::run(const Compiled& compiled) {
  return run_script_code([&]() -> std::optional<int> {
    if (!compiler_.kernels().empty()) runtime_->offload().start_early();
    back_ends_.catch_up(compiler_.revision());
    make_new_globals();
    runtime::Value unused{};
    for (const ir::Function* function : compiled.start_up)
      back_ends_.call(*thread_, function->index, nullptr, unused);
    if (compiled.main == nullptr) return std::nullopt;
    return call_main(*compiled.main);
  });
}

int Session::finish(int status) {
  const auto end_program = [&] {
    const int last_status = library_->finish(*thread_, status);
    runtime_->offload().finish();
    return last_status;
  };
  return run_script_code(end_program).value_or(status);
}

std::string Session::emit(const Emission& emission) const {
  return with_errors(Error::Phase::compile, sources_, [&] {
    std::string modules;
    for (const KernelInfo* kernel : compiler_.kernels()) modules += back_ends_.emit(*kernel, emission);
    return modules;
  });
}

void Session::make_new_globals() {
  const std::vector<ir::Variable*>& globals = compiler_.program().globals;
  while (globals_made_ < globals.size()) {
    const ir::Variable& global = *globals[globals_made_++];
    if (global.is_dynamic) continue;
    runtime_->define_global(global.index, global.size, global.align,
                            runtime_->site(global.where, global.name), global.image, global.is_read_only);
  }
}

int Session::call_main(const ir::Function& main) {
  const stdlib::MainArguments given = library_->main_arguments();
  const std::vector<Scalar>& parameters = main.signature.parameters;
  std::vector<runtime::Value> arguments(parameters.size());
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    if (parameters[i] == Scalar::ptr) {
      arguments[i].pointer = i == 1 ? given.values : given.environment;
    } else if (i == 0 && is_integer(parameters[i])) {
      arguments[i].integer = wrap(parameters[i], static_cast<std::uint64_t>(given.count));
    }
  }
  runtime::Value result{};
  back_ends_.call(*thread_, main.index, arguments.data(), result);
  return is_integer(main.signature.result) ? static_cast<int>(result.integer) : 0;
}

std::optional<int> Session::run_script_code(const std::function<std::optional<int>()>& code) {
  const auto add_calls = [&](Diagnostic& fault) {
    if (!thread_->has_late_fault) add_call_stack(fault, thread_->unwound_calls, sources_);
  };
  const stdlib::Library::FloatScope float_scope(*library_);
  thread_->use_this_stack();
  try {
    return with_errors(Error::Phase::run, sources_, [&] { return run_caught_up(*thread_, code); }, add_calls);
  } catch (const runtime::ScriptExit& exit) {
    thread_->reset();
    return exit.status;
  } catch (...) {
    abandon_run();
    throw;
  }
}

/// Leaves no queued work behind, whose faults a later run would be blamed for.
void Session::abandon_run() noexcept {
  thread_->reset();
  try {
    runtime_->offload().finish();
  } catch (...) {
    return;  // What ended the run is the error to report.
  }
}

}  // namespace accsh::engine
