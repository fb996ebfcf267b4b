#include "engine/session.hpp"

#include "engine/host_times.hpp"
#include "engine/report.hpp"

#include <cstdlib>
#include <cstring>
#include "runtime/offload.hpp"
#include "runtime/rank.hpp"
#include "stdlib/native/bridge.hpp"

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

stdlib::Options library_options(const Options& options, const Instruments& instruments) {
  const Permissions allowed = permissions_of(options);
  return {.allow_files = allowed.files,
          .allow_environment = allowed.environment,
          .allow_processes = allowed.processes,
          .arguments = options.arguments.empty() ? std::vector<std::string>{"accsh"} : options.arguments,
          .error_output = options.on_error_output,
          .allow_native_libraries = allowed.native_libraries,
          .owns_process = instruments.owns_process};
}

runtime::Limits limits_of(const Options& options) {
  if (options.time_limit.count() < 0)
    throw Fault(Kind::usage, {}, "the time limit is negative; give a positive one, or 0 for none");
  return {.is_interruptible = options.interruptible || options.time_limit.count() != 0,
          .time = options.time_limit,
          .memory = options.memory_limit,
          .device_memory = options.device_memory_limit};
}

void name_rank(Diagnostic& diagnostic) {
  if (const runtime::Rank rank = runtime::launched_rank(); rank.count > 1)
    diagnostic.message.insert(0, fmt::format("on rank {}: ", rank.number));
}

/// A report may come in the midst of a script's loop.
template <typename Report>
void hide_progress_before(std::function<void(Report)>& callback, std::optional<stdlib::Library>& library) {
  if (!callback) return;
  callback = [inner = std::move(callback), &library](Report report) {
    if (library) library->hide_progress();
    inner(report);
  };
}

/// Throws the exception that is being handled, unless it is a fault and a kernel has had an earlier one.
[[noreturn]] void rethrow_first(runtime::Thread& thread) {
  try {
    throw;
  } catch (const Fault&) {
    thread.catch_up();
    throw;
  }
}

Options with_check_settled(Options options) {
  if (!options.check) return options;
  if (options.device == Device::gpu || options.device == Device::cpu || options.host == Host::native)
    throw Fault(Kind::usage, {}, "'check' runs on the interpreter; leave the device and the host automatic");
  if (!options.checks) throw Fault(Kind::usage, {}, "'check' needs the bounds checks; leave 'checks' on");
  options.device = Device::interp;
  options.host = Host::interp;
  return options;
}

Instruments instruments_for(const Options& options, Instruments instruments) {
  instruments.finds_mistakes |= options.check;
  return instruments;
}

bool is_offload_disabled() {
  const char* policy = std::getenv("OMP_TARGET_OFFLOAD");
  return policy != nullptr && strcasecmp(policy, "disabled") == 0;
}

}  // namespace

Session::Session(Options options, Instruments instruments)
    : options_(with_check_settled(std::move(options))),
      instruments_(instruments_for(options_, std::move(instruments))),
      observer_(sources_, options_, instruments_),
      runtime_(std::in_place, runtime_options()),
      checker_(make_checker()),
      library_(std::in_place, *runtime_, library_options(options_, instruments_)),
      thread_(std::in_place, *runtime_),
      natives_(open_libraries()),
      compiler_(
          sources_, *library_, natives_.get(), options_, instruments_,
          [this] { return runtime_->offload().resolve() == runtime::DeviceChoice::gpu; },
          [this] { return !runtime_->offload().expects_own_memory(); }),
      back_ends_(compiler_.program(), *runtime_, options_, instruments_, checker_.get(),
                 compiler_.pipeline()),
      fuser_(
          back_ends_,
          compiler_.pipeline().is_on(plan::Pass::fusion) && !instruments_.traps_nan && !instruments_.compares,
          instruments_.fuses_always,
          [this](Location where, const std::string& text) {
            if (instruments_.on_info && !sources_.file(where.file).is_library)
              instruments_.on_info(make_remark(where, text, sources_));
          }),
      collector_(sources_, compiler_, back_ends_, *runtime_, *library_, natives_.get()) {
  compiler_.on_idle = [this] {
    if (collector_.is_due()) collect_garbage();
  };
  hide_progress_before(instruments_.on_activity, library_);
  hide_progress_before(instruments_.on_info, library_);
  runtime_->functions = &back_ends_;
  runtime_->kernels = &back_ends_;
  runtime_->fuser = &fuser_;
  if (natives_ != nullptr) natives_->program = &compiler_.program();
  // Devices start when a region needs one, but a demand that cannot be met should not go unseen.
  thread_->is_initial = true;
  thread_->selection.prefers_host = permissions_of(options_).environment && is_offload_disabled();
  if (runtime_->offload().choice() == runtime::DeviceChoice::gpu) runtime_->offload().resolve();
}

// The runtime is made first, but it holds kernels and sites of the stages above it, so it ends before them.
Session::~Session() {
  checker_.reset();
  thread_.reset();
  library_.reset();
  runtime_.reset();
}

runtime::RuntimeOptions Session::runtime_options() {
  return {.device = choice_of(options_.device),
          .threads = options_.threads,
          .output = options_.on_output,
          .cuda = instruments_.emulator,
          .listener = observer_.is_needed() ? &observer_ : nullptr,
          .limits = limits_of(options_),
          .warn = [this](const Diagnostic& warning) { tell(options_, warning, sources_); }};
}

std::unique_ptr<check::Checker> Session::make_checker() {
  if (!instruments_.finds_mistakes) return nullptr;
  return std::make_unique<check::Checker>(runtime_->memory(), [this](Diagnostic finding) {
    // What is found in the library's own kernels belongs to the call.
    const Site* call = sources_.file(finding.where.file).is_library ? checker_->library_call() : nullptr;
    add_call_stack(finding, {&call, 1}, sources_);
    name_rank(finding);
    library_->hide_progress();
    if (options_.check && finding.severity == Severity::error) return mistakes_.push_back(std::move(finding));
    tell(options_, finding, sources_);
  });
}

std::unique_ptr<stdlib::native::Bridge> Session::open_libraries() {
  if (options_.libraries.empty()) return nullptr;
  if (!permissions_of(options_).native_libraries) {
    throw Fault(Kind::usage, {},
                "a sandbox cannot load the library '{}'; allow native libraries, or leave it out",
                options_.libraries.front());
  }
  stdlib::native::Reach::Expose expose;
  if (checker_ != nullptr) expose = std::bind_front(&check::Checker::trust, checker_.get());
  return std::make_unique<stdlib::native::Bridge>(
      stdlib::native::SharedLibraries(options_.libraries, options_.library_paths), std::move(expose));
}

bool Session::prepare_full_exit() {
  if (natives_ == nullptr || !natives_->libraries().has_third_party()) return false;
  runtime_->offload().finish_starting();
  return true;
}

FindingCount Session::conclude_check() {
  const check::Tally tally = checker_ != nullptr ? checker_->conclude() : check::Tally{};
  return {tally.errors, tally.warnings};
}

std::vector<Diagnostic> Session::take_mistakes() {
  conclude_check();
  return std::exchange(mistakes_, {});
}

void Session::trust(const runtime::Allocation& object) {
  if (checker_ != nullptr) checker_->trust(object);
}

std::optional<int> Session::run(const Compiled& compiled) {
  std::optional<int> returned;
  const std::optional<int> exited = run_script_code([&] {
    make_globals(compiled);
    const bool has_kernels = compiler_.has_kernels();
    if (has_kernels) runtime_->offload().start_early();
    back_ends_.set_watching(has_kernels && options_.checks && checker_ == nullptr &&
                            compiler_.pipeline().is_on(plan::Pass::residency) &&
                            runtime_->offload().expects_own_memory());
    on_large_stack([&] {
      if (HostTimes* times = observer_.host_times(); times != nullptr && checker_ == nullptr)
        times->instrument(compiler_.program());
      back_ends_.catch_up(compiler_.take_stale_code());
    });
    runtime::Value unused{};
    for (const ir::Function* function : compiled.start_up)
      back_ends_.call(*thread_, function->index, nullptr, unused);
    if (compiled.main != nullptr) returned = call_main(*compiled.main);
  });
  library_->hide_progress();
  return exited ? exited : returned;
}

int Session::finish(int status) {
  const std::optional<int> exited = run_script_code([&] {
    status = library_->finish(*thread_, status);
    runtime_->offload().finish();
    if (natives_ != nullptr) natives_->finish();
    runtime_->alarm().check_time({});
  });
  library_->hide_progress();
  return exited.value_or(status);
}

void Session::wait() {
  run_script_code([&] { runtime_->offload().finish(); });
}

void Session::change_device(Device device) {
  wait();
  collect_garbage();
  with_errors(Error::Phase::setup, sources_, [&] {
    if (checker_ != nullptr && device != Device::interp)
      throw Fault(Kind::usage, {},
                  "--check runs on the interpreter; start accsh without it to use another device");
    if (const auto present = runtime_->offload().present_data(); !present.empty()) {
      const Site& site = *present.front().site;
      throw Fault(Kind::device, site.where,
                  "'{}' is on the present device; take it off with 'exit data' first", site.name);
    }
    runtime_->change_device(choice_of(device));
  });
  compiler_.replan();
}

/// Code counts on every global to have its memory, so if one cannot, the whole source is undone.
void Session::make_globals(const Compiled& compiled) {
  try {
    for (const ir::Variable* global : compiled.globals) {
      if (global->is_dynamic) continue;
      runtime_->define_global(global->index, global->size, global->align,
                              runtime_->site(global->where, global->name), global->image,
                              global->is_read_only);
    }
    for (const auto& [global, address] : compiled.natives) {
      runtime_->end_global(global->index);
      runtime_->global(global->index) =
          runtime_->memory()
              .adopt(reinterpret_cast<void*>(address), global->size, !global->is_read_only,
                     runtime_->site(global->where, global->name))
              .pointer();
    }
  } catch (...) {
    for (const ir::Variable* global : compiled.globals) runtime_->end_global(global->index);
    compiler_.roll_back();
    back_ends_.catch_up(compiler_.take_stale_code());
    throw;
  }
  // A copy on a device would hide the new value from a later `copyin`.
  for (const ir::Variable* global : compiled.reinitialized) {
    if (runtime::Allocation* object = allocation_of(runtime_->global(global->index)))
      runtime_->offload().forget(*object);
  }
}

void Session::collect_garbage() {
  // A profile or a finding may name a line of any source that has run.
  if (instruments_.profiles || checker_ != nullptr) return;
  runtime_->memory().watches.end_all();  // The collector reads all memory.
  wait();
  with_errors(Error::Phase::run, sources_, [&] { on_large_stack([&] { collector_.collect(); }); });
}

void Session::end_threads(const std::exception_ptr& failure) {
  library_->end_threads(*thread_, instruments_.owns_process && instruments_.is_one_run, failure);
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

int Session::recover(runtime::Thread& thread, std::size_t locals, std::size_t regions) {
  library_->hide_progress();
  const auto add_calls = [&](Diagnostic& fault) {
    if (thread.has_late_fault) thread.unwound_calls.clear();
    auto calls = add_call_stack(fault, thread.unwound_calls, sources_);
    name_rank(fault);
    return calls;
  };
  try {
    return with_errors(Error::Phase::run, sources_, [&]() -> int { rethrow_first(thread); }, add_calls);
  } catch (const runtime::ScriptExit& exit) {
    thread.reset(locals, regions);
    thread.memory().watches.end_shared();
    return exit.status;
  } catch (...) {
    thread.reset(locals, regions);
    thread.locals.drop_spares();  // They count against the limit on memory.
    thread.memory().watches.end_shared();
    abandon_queues();
    throw;
  }
}

void Session::abandon_queues() noexcept {
  try {
    runtime_->offload().finish();
  } catch (...) {
    return;  // What ended the run is the error to report.
  }
}

}  // namespace accsh::engine
