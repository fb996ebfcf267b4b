#include "engine/compiler.hpp"

#include <algorithm>
#include <cstdio>
#include <deque>

#include "engine/report.hpp"
#include "ir/verify.hpp"

namespace accsh::engine {

Compiler::Compiler(Sources& sources, const stdlib::Library& library, const Options& options,
                   const Instruments& instruments, std::function<bool()> is_for_gpu)
    : sources_(sources),
      library_(library),
      options_(options),
      instruments_(instruments),
      files_(options.sandboxed, options.include_paths),
      reader_(make_reader()),
      analyzer_(program_, library),
      planner_(program_, library,
               {.strict = options.strict,
                .is_whole_program = instruments.is_one_run,
                .is_for_gpu = std::move(is_for_gpu)}) {}

grammar::Reader Compiler::make_reader() {
  grammar::ReaderOptions reading{
      .include_directories = options_.include_paths,
      .read_file = [this](const std::string& path) { return files_.read_include(path); },
  };
  for (const std::string& name : instruments_.undefines) reading.macros.push_back({name, true});
  for (const std::string& macro : options_.defines) reading.macros.push_back({macro, false});
  return {sources_, library_, std::move(reading)};
}

std::uint32_t Compiler::add_source(const Source& source) {
  return with_errors(Error::Phase::setup, sources_, [&] {
    return sources_.add(source.name, source.text ? *source.text : files_.read_script(source.name));
  });
}

Compiled Compiler::compile(std::span<const Source> sources) {
  if (sources.empty()) return {};
  std::vector<std::uint32_t> files;
  for (const Source& source : sources) files.push_back(add_source(source));

  return with_errors(Error::Phase::compile, sources_, [&] {
    Job job{.first_file = files.front()};
    std::deque<grammar::Reader> own_readers;
    std::deque<grammar::Reading> readings;
    std::vector<sema::Input> inputs;
    for (const std::uint32_t file : files) {
      const bool continues = file == files.back();
      grammar::Reader& reader = continues ? reader_ : own_readers.emplace_back(make_reader());
      inputs.push_back({&readings.emplace_back(reader.read(file, job.diagnostics)).unit, continues});
    }
    return finish(job, inputs);
  });
}

std::optional<Compiled> Compiler::compile_entry(std::string text, bool may_continue) {
  return with_errors(Error::Phase::compile, sources_, [&]() -> std::optional<Compiled> {
    Job job{.first_file = sources_.add("<stdin>", std::move(text))};
    grammar::Reading reading = reader_.read(job.first_file, job.diagnostics, grammar::Mode::repl);
    if (reading.outcome == grammar::Outcome::incomplete) {
      if (may_continue) return std::nullopt;
      reading = reader_.read(job.first_file, job.diagnostics);  // As a file, it says what is missing.
    }
    const sema::Input input{&reading.unit};
    return finish(job, {&input, 1});
  });
}

Compiled Compiler::finish(Job& job, std::span<const sema::Input> inputs) {
  std::optional<Compiled> compiled =
      job.diagnostics.error_count() == 0 ? translate(job, inputs) : std::nullopt;
  if (compiled) {
    reader_.commit();
  } else {
    reader_.roll_back();
  }
  report(job);
  if (!compiled) throw make_error(Error::Phase::compile, job.diagnostics.all(), sources_);
  return std::move(*compiled);
}

std::optional<Compiled> Compiler::translate(Job& job, std::span<const sema::Input> inputs) {
  const auto old_functions = static_cast<std::ptrdiff_t>(program_.functions.size());
  std::optional<sema::Addition> addition = analyzer_.analyze(inputs, job.diagnostics);
  if (!addition) return std::nullopt;

  job.has_replanned = !addition->redefined.empty();
  if (job.has_replanned) forget_plans();
  std::vector<ir::Function*> fresh = std::move(addition->redefined);
  fresh.insert(fresh.end(), program_.functions.begin() + old_functions, program_.functions.end());
  plan_and_verify(job, fresh);

  if (job.diagnostics.error_count() != 0) {
    analyzer_.roll_back();
    if (job.has_replanned) {
      forget_plans();
      Diagnostics told_before;
      planner_.plan(told_before);
    }
    return std::nullopt;
  }
  const ir::Function* main = analyzer_.find_function("main");
  return Compiled{std::move(addition->start_up), std::ranges::count(fresh, main) != 0 ? main : nullptr};
}

void Compiler::plan_and_verify(Job& job, std::span<ir::Function* const> fresh) {
  try {
    const std::size_t written = program_.functions.size();
    job.remarks = planner_.plan(job.diagnostics);
    if (job.diagnostics.error_count() != 0) return;
    for (const ir::Function* function : fresh) {
      if (function->is_defined) ir::verify(*function);
    }
    for (const ir::Function* outlined : std::span(program_.functions).subspan(written)) ir::verify(*outlined);
  } catch (Fault& fault) {
    job.diagnostics.add(std::move(fault.diagnostic));
  }
}

void Compiler::forget_plans() {
  for (ir::Function* function : program_.functions) function->planned.reset();
  ++revision_;
}

void Compiler::report(const Job& job) const {
  // Planning earlier sources again repeats what was said of them.
  const auto is_news = [&](Location where) { return !job.has_replanned || where.file >= job.first_file; };

  for (const Diagnostic& diagnostic : job.diagnostics.all()) {
    if (diagnostic.severity != Severity::warning || !is_news(diagnostic.where)) continue;
    const std::string text = render(diagnostic, sources_);
    if (options_.on_warning) {
      options_.on_warning(text);
    } else {
      std::fputs(text.c_str(), stderr);
    }
  }
  if (!instruments_.on_info) return;
  for (const auto& [where, text] : job.remarks) {
    if (!where || !is_news(where)) continue;
    instruments_.on_info(
        fmt::format("{}:{}:{}: info: {}\n", sources_.file(where.file).name, where.line, where.column, text));
  }
}

}  // namespace accsh::engine
