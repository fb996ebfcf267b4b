#include "shell/command_line.hpp"

#include <fmt/core.h>

// CLI/App.hpp declares the help and configuration classes that the other two define.
#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <charconv>
#include <utility>

namespace accsh::shell {
namespace {

constexpr unsigned most_threads = 4096;

using Take = std::function<void(const std::string&)>;

/// An option with one value, which may be repeated; `take` sees the values in the order of the command line.
CLI::Option* add_value(CLI::App& app, const std::string& name, const std::string& value_name,
                       const std::string& help, const Take& take) {
  return app.add_option_function<std::string>(name, take, help)->type_name(value_name)->trigger_on_parse();
}

template <typename Choice>
CLI::Option* add_choice(CLI::App& app, const std::string& name, const std::string& help,
                        const std::vector<std::pair<std::string, Choice>>& choices, Choice& chosen) {
  std::string words;
  for (const auto& choice : choices) words += (words.empty() ? "" : "|") + choice.first;
  return add_value(app, name, words, help, [=, &chosen](const std::string& word) {
    const auto found = std::ranges::find(choices, word, &std::pair<std::string, Choice>::first);
    if (found == choices.end()) throw UsageError(name + " takes " + words + ", not '" + word + "'");
    chosen = found->second;
  });
}

/// 0 unless all of `text` is a number.
unsigned to_number(std::string_view text) {
  unsigned number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? number : 0;
}

unsigned to_thread_count(const std::string& text) {
  const unsigned count = to_number(text);
  if (count != 0 && count <= most_threads) return count;
  throw UsageError("--threads takes a number from 1 to " + std::to_string(most_threads) + ", not '" + text +
                   "'");
}

int to_architecture(const std::string& text) {
  constexpr std::string_view prefix = "sm_";
  const unsigned number = text.starts_with(prefix) ? to_number(text.substr(prefix.size())) : 0;
  if (number >= 70 && number < 1000) return static_cast<int>(number);
  throw UsageError("--arch takes a GPU architecture such as sm_90, not '" + text + "'");
}

void add_machine_options(CLI::App& app, Options& options) {
  add_choice(
      app, "--device", "Where compute regions run; auto is gpu if there is one, else cpu",
      {{"auto", Device::automatic}, {"gpu", Device::gpu}, {"cpu", Device::cpu}, {"interp", Device::interp}},
      options.device);
  add_choice(app, "--host", "What runs the rest; auto compiles what has loops",
             {{"auto", Host::automatic}, {"interp", Host::interp}, {"native", Host::native}}, options.host);
  add_value(app, "--threads", "N", "Threads of the cpu device",
            [&](const std::string& count) { options.threads = to_thread_count(count); });
  app.add_flag_callback("--unchecked", [&] { options.checks = false; }, "Leave out the bounds checks");
  app.add_flag_callback(
      "--fast-math", [&] { options.fast_math = true; }, "Trade exact floating point for speed");
  app.add_flag_callback(
      "--strict", [&] { options.strict = true; }, "Infer nothing that OpenACC does not promise");
}

void add_source_options(CLI::App& app, Request& request) {
  add_value(app, "-D", "NAME[=VALUE]", "Define a macro",
            [&](const std::string& macro) { request.options.defines.push_back(macro); });
  add_value(app, "-U", "NAME", "Undefine a macro", [&](const std::string& name) {
    std::erase_if(request.options.defines, [&](const std::string& macro) {
      return macro.substr(0, macro.find_first_of("=(")) == name;
    });
    request.instruments.undefines.push_back(name);
  });
  add_value(app, "-I", "DIR", "Look for included files here too",
            [&](const std::string& folder) { request.options.include_paths.push_back(folder); });
  add_value(app, "-l", "LIB", "Call this C library: a name, as for gcc, or a path",
            [&](const std::string& name) { request.options.libraries.push_back(name); });
  add_value(app, "-L", "DIR", "Look for libraries here too",
            [&](const std::string& folder) { request.options.library_paths.push_back(folder); });
  add_value(app, "-e", "CODE", "Run this code, before FILE if there is one",
            [&](const std::string& code) { request.code = request.code.value_or("") + code + "\n"; });
  add_value(app, "--with", "FILE", "Another source file of the program",
            [&](const std::string& file) { request.other_files.push_back(file); });
}

void add_report_options(CLI::App& app, Request& request, Console& console) {
  engine::Instruments& instruments = request.instruments;
  request.options.on_message = [&console](const Message& message) { console.show(message); };
  app.add_flag_callback(
      "--check", [&] { instruments.finds_mistakes = true; },
      "Find races, stale and unset data and missing waits; needs no GPU");
  app.add_flag("--trap-nan", instruments.traps_nan,
               "Stop where an operation first makes a NaN or an infinity");
  app.add_flag("--compare", instruments.compares,
               "Run each kernel in order too, and stop where the two differ");
  app.add_flag("--syntax-only", request.checks_syntax_only, "Compile FILE alone, report on it, and stop");
  app.add_flag_callback(
      "--info", [&] { instruments.on_info = request.options.on_message; },
      "Say how each loop and variable was mapped, and why");
  app.add_flag_callback(
      "--notify",
      [&] { instruments.on_activity = [&console](std::string_view line) { console.report(line); }; },
      "Print a line for each launch and transfer");
  app.add_flag_callback(
      "--profile", [&] { instruments.profiles = true; },
      "Print time and bytes by region, and advice, at exit");
  add_value(app, "--trace", "FILE", "Write a timeline that Perfetto opens",
            [&](const std::string& file) { request.trace_file = file; });
  add_value(app, "--diagnostics", "text|json", "The form of errors, warnings and reports",
            [&](const std::string& form) {
              if (form != "text" && form != "json")
                throw UsageError(fmt::format("--diagnostics takes text|json, not '{}'", form));
              console = Console(form == "json" ? Console::Format::json : Console::Format::text);
            });
}

void add_pass_options(CLI::App& app, Request& request) {
  engine::Instruments& instruments = request.instruments;
  app.add_flag_callback(
      "--sequential", [&] { instruments.is_sequential = true; },
      "Run every loop in order, with no optional pass");
  app.add_flag_callback(
      "--list-passes", [&] { request.answer = engine::list_passes(); }, "List the compiler's passes");
  add_value(app, "--disable-pass", "NAME", "Turn an optional pass off",
            [&](const std::string& name) { instruments.disabled_passes.push_back(name); });
  app.add_flag_callback("--verify-ir", [&] { instruments.verifies = true; }, "Check the IR after each pass");
  app.add_flag_callback(
      "--fuse-always", [&] { instruments.fuses_always = true; },
      "Fuse all launches that recur, however small");
  app.add_option("--compile-after", instruments.compile_after,
                 "Compile each loop and function after N turns or calls")
      ->type_name("N")
      ->take_last()
      ->check(CLI::Range(0, 1'000'000'000));
}

/// Gives the option `--emit`.
CLI::Option* add_emit_options(CLI::App& app, engine::Emission& emission) {
  using Format = engine::Emission::Format;
  const auto take = [&](const std::string& form) {
    const bool is_ir = form == "ir" || form.starts_with("ir=");
    if (!is_ir && form != "ptx" && form != "llvm")
      throw UsageError(fmt::format("--emit takes ptx|llvm|ir[=PASS], not '{}'", form));
    emission.format = is_ir ? Format::ir : form == "ptx" ? Format::ptx : Format::llvm;
    emission.pass = form.starts_with("ir=") ? form.substr(form.find('=') + 1) : "";
  };
  CLI::Option* emit = add_value(app, "--emit", "ptx|llvm|ir[=PASS]",
                                "Print the GPU kernels, or the IR, and stop; needs no GPU", take);
  add_value(app, "--arch", "sm_NN", "The GPU that --emit compiles for; sm_80 by default",
            [&](const std::string& name) { emission.architecture = to_architecture(name); })
      ->needs(emit);
  return emit;
}

/// `--host` only says how fast the same code runs, so it has nothing to choose here.
void settle_check(Request& request) {
  Options& options = request.options;
  if (options.device == Device::gpu || options.device == Device::cpu)
    throw UsageError("--check runs on the interpreter; leave out --device");
  if (!options.checks) throw UsageError("--check needs the bounds checks; leave out --unchecked");
  if (request.emission)
    throw UsageError("--emit runs nothing, so --check would find nothing; use one of them");
  options.device = Device::interp;
  options.host = Host::interp;
}

/// `words` is what the options left over: FILE and the script's own arguments.
void take_script(std::vector<std::string> words, Request& request) {
  if (!words.empty() && words.front() == "--") {
    words.erase(words.begin());
  } else if (!words.empty() && words.front().starts_with('-')) {
    throw UsageError("there is no option '" + words.front() + "'");
  }
  if (!words.empty()) request.file = words.front();
  request.options.arguments = std::move(words);
}

}  // namespace

Request parse_command_line(int argc, const char* const* argv, Console& console) {
  CLI::App app("Runs C scripts with OpenACC directives on a GPU, on all CPU cores or in an interpreter.",
               "accsh");
  app.footer(
      "Options go before FILE; all that follows it is the script's. With no FILE, accsh is a REPL.\n"
      "Exit status: the script's own; 64 for a usage error or a missing device; 65 for a compile error;\n"
      "70 for a run-time fault or a finding of --check.");
  app.prefix_command();
  app.set_version_flag("--version", "accsh " ACCSH_VERSION);

  Request request{.options = {.sandboxed = false}};
  engine::Emission emission;
  add_machine_options(app, request.options);
  add_source_options(app, request);
  add_report_options(app, request, console);
  add_pass_options(app, request);
  const CLI::Option* emit = add_emit_options(app, emission);

  try {
    app.parse(argc, argv);
  } catch (const CLI::CallForHelp&) {
    return {.answer = app.help()};
  } catch (const CLI::CallForVersion&) {
    return {.answer = app.version() + "\n"};
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
  take_script(app.remaining(), request);
  if (emit->count() != 0) {
    if (request.wants_repl()) throw UsageError("--emit needs a FILE, or -e CODE");
    emission.is_for_cpu = request.options.device == Device::cpu;
    request.emission = emission;
  }
  if (request.checks_syntax_only && request.wants_repl())
    throw UsageError("--syntax-only needs a FILE, or -e CODE");
  if (request.instruments.traps_nan && request.options.fast_math)
    throw UsageError("--fast-math takes it that there is no NaN; leave it out for --trap-nan");
  if (request.instruments.finds_mistakes) settle_check(request);
  if (request.instruments.compares &&
      (request.options.device == Device::interp || request.instruments.is_sequential))
    throw UsageError(
        "--compare needs kernels that run in parallel; leave out --device interp, --check and --sequential");
  if (request.instruments.is_sequential) {
    request.options.threads = 1;
    if (request.options.device == Device::automatic) request.options.device = Device::cpu;
  }
  return request;
}

}  // namespace accsh::shell
