#include "shell/shell.hpp"

#include <fmt/core.h>
#include <malloc.h>
#include <sysexits.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <thread>

#include "shell/command_line.hpp"
#include "shell/repl/repl.hpp"
#include "shell/streams.hpp"
#include "shell/trace.hpp"
#include "support/native_thread.hpp"

namespace accsh::shell {
namespace {

int exit_status(const Error& error) {
  switch (error.phase()) {
    case Error::Phase::setup: return EX_USAGE;
    case Error::Phase::compile: return EX_DATAERR;
    case Error::Phase::run: break;
  }
  return EX_SOFTWARE;
}

/// For an error that all ranks are likely to meet. If the first does, `mpirun` ends the others meanwhile.
void let_first_rank_report() {
  if (engine::follower_rank() != 0) std::this_thread::sleep_for(std::chrono::seconds(10));
}

/// Ranks that share a command line must not share a file.
std::string file_of_rank(std::filesystem::path file) {
  if (const int rank = engine::follower_rank(); rank != 0)
    file.replace_extension(std::to_string(rank) + file.extension().string());
  return file;
}

/// Gives the status of `action`, or reports its error and gives that one's.
int reporting_errors(const Console& console, const std::function<int()>& action) {
  try {
    return action();
  } catch (const Error& error) {
    if (error.phase() != Error::Phase::run) let_first_rank_report();
    console.show(error);
    return exit_status(error);
  }
}

/// The files of the program, in the order in which their statements run.
std::vector<engine::Source> sources_of(const Request& request) {
  if (!request.linked.empty()) return request.linked;
  std::vector<engine::Source> sources;
  sources.reserve(request.other_files.size() + 2);
  for (const std::string& file : request.other_files) sources.push_back({file});
  if (request.code) sources.push_back({"<command line>", request.code});
  if (request.file) sources.push_back({*request.file});
  return sources;
}

/// `accsh FILE --check` would seem to have found nothing.
void warn_of_late_option(const engine::Tooling& engine, const Request& request, const Console& console) {
  const std::vector<std::string>& words = request.options.arguments;
  if (words.empty() || !request.linked.empty()) return;
  const auto late = std::find_if(words.begin() + 1, words.end(),
                                 [](const std::string& word) { return word.starts_with('-'); });
  if (late == words.end() || engine.takes_arguments()) return;
  console.warn(
      fmt::format("'{}' had no effect: what follows '{}' is the script's, which takes no arguments; put "
                  "options before the file",
                  *late, words.front()));
}

int use_engine(engine::Tooling& engine, const Request& request, const Console& console,
               const std::function<void()>& remake) {
  const std::vector<engine::Source> sources = sources_of(request);
  if (request.checks_syntax_only) {
    std::ignore = engine.check_alone(sources.back());
    return EX_OK;
  }
  if (request.emission) {
    print(engine.emit(sources, *request.emission));
    return EX_OK;
  }
  const std::optional<int> status = engine.run(sources);
  warn_of_late_option(engine, request, console);
  return status || !request.wants_repl() ? engine.finish(status.value_or(EX_OK))
                                         : run_repl(engine, console, {remake, sources});
}

/// The last line of `--check`.
std::string summary_of(const engine::FindingCount& found) {
  const auto counted = [](std::size_t count, const std::string& noun) {
    return std::to_string(count).append(noun).append(count == 1 ? "" : "s");
  };
  return std::string("accsh: --check found ")
      .append(counted(found.errors, " mistake"))
      .append(" and ")
      .append(counted(found.warnings, " warning"))
      .append("\n");
}

/// Few scripts test what `printf` gives, and a job whose results are cut short must not seem to have worked.
int unless_output_is_lost(int status, const Console& console) {
  std::fflush(stdout);
  if (std::ferror(stdout) == 0) return status;
  console.refuse("some of standard output could not be written; is the disk full?");
  return status == EX_OK ? EX_SOFTWARE : status;
}

/// Taking the engine, the driver and LLVM apart would take longer than many scripts run.
[[noreturn]] void end_process(int status, bool runs_exit_handlers) {
  if (runs_exit_handlers) std::exit(status);
  std::fflush(nullptr);
  std::quick_exit(status);
}

int serve(Request request, const Console& console) {
  request.instruments.is_one_run = !request.wants_repl();
  request.options.interruptible = request.wants_repl();  // Otherwise Ctrl-C ends the process.
  // Printing kernels runs nothing, so it must not ask for a device.
  if (request.emission || request.checks_syntax_only) request.options.device = Device::interp;
  std::optional<Trace> trace;
  if (request.trace_file) {
    trace.emplace(file_of_rank(*request.trace_file));
    request.options.on_event = [&](const Event& event) { trace->add(event); };
  }
  std::optional<engine::Tooling> engine;
  const auto make_engine = [&] { engine.emplace(request.options, request.instruments); };
  const int status = reporting_errors(console, [&] {
    make_engine();
    return use_engine(*engine, request, console, make_engine);
  });
  if (engine && status != EX_USAGE && status != EX_DATAERR) console.report(engine->profile());
  const engine::FindingCount found = engine ? engine->conclude_check() : engine::FindingCount{};
  if (found.errors + found.warnings != 0) console.report(summary_of(found));
  if (trace) trace->close();
  end_process(unless_output_is_lost(found.errors != 0 ? EX_SOFTWARE : status, console),
              engine && engine->prepare_full_exit());
}

int answer(const std::function<Request(Console&)>& make_request) {
  Console console;
  try {
    Request request = make_request(console);
    if (!request.answer.empty()) {
      print(request.answer);
      return EX_OK;
    }
    request.instruments.owns_process = true;
    // glibc would set 64 MiB of addresses aside for each thread.
    if (address_space_limit()) mallopt(M_ARENA_MAX, 1);
    int status = EX_OK;
    on_large_stack([&] { status = serve(std::move(request), console); }, large_stack_bytes);
    return status;
  } catch (const UsageError& error) {
    let_first_rank_report();
    console.refuse(error.what(), "accsh --help lists the options");
    return EX_USAGE;
  }
}

}  // namespace

int run_command(int argc, const char* const* argv, const runtime::CudaDriver* emulator) {
  return answer([&](Console& console) {
    Request request = parse_command_line(argc, argv, console);
    request.instruments.emulator = emulator;
    return request;
  });
}

int run_linked(std::vector<engine::Source> files, std::vector<std::string> options,
               const std::vector<std::string>& arguments) {
  return answer([&](Console& console) {
    options.insert(options.begin(), "accsh");
    options.insert(options.end(), {"--", "program"});
    std::vector<const char*> words(options.size());
    std::ranges::transform(options, words.begin(), &std::string::c_str);
    Request request = parse_command_line(static_cast<int>(words.size()), words.data(), console);

    const Options& given = request.options;
    if (given.arguments.size() > 1 || request.code || !request.other_files.empty() ||
        !given.defines.empty() || !given.include_paths.empty() || !request.instruments.undefines.empty()) {
      throw UsageError(
          "this program is compiled already, so its options can name no source, macro or folder of headers");
    }
    request.options.arguments = arguments;
    request.linked = std::move(files);
    request.instruments.has_warned = engine::Instruments::Warned::all;
    return request;
  });
}

}  // namespace accsh::shell
