#include "engine/compiler.hpp"

#include <algorithm>
#include <deque>
#include <utility>

#include "engine/report.hpp"
#include "grammar/entry.hpp"
#include "ir/verify.hpp"
#include "runtime/rank.hpp"
#include "support/native_thread.hpp"

namespace accsh::engine {
namespace {

/// Whether the text would be sound if the functions that it has declared were defined.
bool lacks_only_definitions(const Diagnostics& diagnostics) {
  return std::ranges::all_of(diagnostics.all(), [](const Diagnostic& diagnostic) {
    return diagnostic.severity != Severity::error || sema::is_about_missing_definition(diagnostic);
  });
}

/// Each with a terminator.
std::string texts_of(const ir::Program& program) {
  std::string texts;
  for (const ir::Variable* global : program.globals) {
    const ir::Type* type = global->type;
    if (type == nullptr || type->kind != ir::TypeKind::array || type->element->rank != ir::Rank::plain_char)
      continue;
    texts.append(reinterpret_cast<const char*>(global->image.data()), global->image.size()).push_back('\0');
  }
  return texts;
}

plan::Pipeline pipeline_for(const Instruments& instruments) {
  plan::Pipeline pipeline;
  pipeline.verifies = instruments.verifies;
  for (const std::string& name : instruments.disabled_passes) pipeline.disable(plan::find_pass(name));
  for (const plan::PassInfo& pass : plan::all_passes()) {
    if (instruments.is_sequential && pass.is_optional) pipeline.disable(pass);
  }
  return pipeline;
}

}  // namespace

std::string list_passes() {
  std::string lines;
  for (const plan::PassInfo& pass : plan::all_passes())
    lines += fmt::format("{:<20} {}  {}\n", pass.name, pass.is_optional ? "optional" : "required",
                         pass.description);
  return lines;
}

int follower_rank() {
  const runtime::Rank rank = runtime::launched_rank();
  return rank.shares_command ? rank.number : 0;
}

Compiler::Compiler(Sources& sources, const stdlib::Library& library, ir::NativeLinker* natives,
                   const Options& options, const Instruments& instruments, std::function<bool()> is_for_gpu,
                   std::function<bool()> shares_memory)
    : sources_(sources),
      library_(library),
      options_(options),
      instruments_(instruments),
      files_(!permissions_of(options).files, options.include_paths),
      reader_(make_reader()),
      analyzer_(program_, library, natives),
      pipeline_(pipeline_for(instruments)),
      planner_(program_, library,
               {.pipeline = &pipeline_,
                .is_sequential = instruments.is_sequential,
                .strict = options.strict,
                .is_whole_program = instruments.is_one_run,
                .is_for_gpu = std::move(is_for_gpu),
                .shares_memory = std::move(shares_memory),
                .compares = instruments.compares,
                .traps_nan = instruments.traps_nan,
                .is_for_check = instruments.finds_mistakes}) {}

grammar::Reader Compiler::make_reader() {
  ReaderOptions reading{
      .include_directories = options_.include_paths,
      .read_file = [this](const std::string& path) { return files_.read_include(path); },
  };
  for (const std::string& name : instruments_.undefines) reading.macros.push_back({name, true});
  for (const std::string& macro : options_.defines) reading.macros.push_back({macro, false});
  return {sources_, library_, std::move(reading)};
}

grammar::Reader Compiler::reader_for(const Source& source) {
  return source.own_options ? grammar::Reader(sources_, library_, *source.own_options) : make_reader();
}

std::uint32_t Compiler::add_source(const Source& source) {
  return with_errors(Error::Phase::setup, sources_, [&] {
    return sources_.add(source.name, source.text ? *source.text : read_source(source.name),
                        source.is_generated);
  });
}

Compiled Compiler::compile(std::span<const Source> sources) {
  if (sources.empty()) return {};
  on_idle();
  std::vector<std::uint32_t> files;
  for (const Source& source : sources) files.push_back(add_source(source));

  const Source& last = sources.back();
  const std::string identity = last.text ? "" : identity_of(last.name);
  if (const auto earlier = loads_.find(identity); earlier != loads_.end())
    reader_.supersede(earlier->second.first_file, earlier->second.last_file);

  return with_errors(Error::Phase::compile, sources_, [&] {
    Job job{.first_file = files.front()};
    std::deque<grammar::Reader> own_readers;
    std::deque<grammar::Reading> readings;
    std::vector<sema::Input> inputs;
    for (std::size_t index = 0; index < files.size(); ++index) {
      const Source& source = sources[index];
      const bool continues = &source == &last && !source.own_options;
      grammar::Reader& reader = continues ? reader_ : own_readers.emplace_back(reader_for(source));
      files_.set_script(source.text ? std::nullopt : std::optional(source.name));
      readings.push_back(read(reader, files[index], job));
      inputs.push_back({&readings.back().unit, continues, continues ? identity : ""});
    }
    Compiled compiled = finish(job, translate(job, inputs));
    if (!last.text) loads_[identity] = {files.back(), sources_.last()};
    return compiled;
  });
}

CompiledEntry Compiler::compile_entry(std::string text, Patience patience) {
  using Wants = Reply::Wants;
  on_idle();
  return with_errors(Error::Phase::compile, sources_, [&]() -> CompiledEntry {
    Job job{.first_file = sources_.add("<stdin>", std::move(text))};
    files_.set_script(std::nullopt);
    grammar::Reading reading = read(reader_, job.first_file, job, grammar::Mode::repl);
    if (reading.outcome == grammar::Outcome::incomplete) {
      if (patience != Patience::none) return {.reply = {Wants::rest}};
      reading = read(reader_, job.first_file, job);  // As a file, it says what is missing.
    }
    const auto ask_for = [&](Wants more) {
      reader_.roll_back();
      return CompiledEntry{.reply = {more}};
    };
    if (patience != Patience::none && grammar::awaits_declarations(reading.unit)) return ask_for(Wants::rest);
    if (patience == Patience::for_sequel) {
      if (grammar::may_take_else(reading.unit)) return ask_for(Wants::else_branch);
      if (grammar::ends_in_value(reading.unit)) return ask_for(Wants::operation);
    }

    const sema::Input input{&reading.unit};
    std::optional<Compiled> compiled = translate(job, {&input, 1});
    if (!compiled && patience != Patience::none && lacks_only_definitions(job.diagnostics))
      return ask_for(Wants::definition);
    return {finish(job, std::move(compiled)), {.shows_value = grammar::ends_in_value(reading.unit)}};
  });
}

std::string Compiler::preprocess(const Source& source, bool marks_lines) {
  Job job{.first_file = add_source(source)};
  return with_errors(Error::Phase::compile, sources_, [&] {
    std::string text;
    on_large_stack([&] { text = reader_for(source).expand(job.first_file, job.diagnostics, marks_lines); });
    conclude(job);
    return text;
  });
}

Summary Compiler::check_alone(const Source& source) {
  Job job{.first_file = add_source(source)};
  return with_errors(Error::Phase::compile, sources_, [&] {
    grammar::Reader reader = reader_for(source);
    const grammar::Reading reading = read(reader, job.first_file, job);
    sema::Externals names;
    if (job.diagnostics.error_count() == 0)
      on_large_stack([&] { names = analyzer_.analyze_alone(reading.unit, job.diagnostics); });
    conclude(job);
    return Summary{{names.defined.begin(), names.defined.end()},
                   {names.needed.begin(), names.needed.end()},
                   texts_of(program_)};
  });
}

/// Shows the warnings, and throws the errors.
void Compiler::conclude(const Job& job) const {
  report(job);
  if (job.diagnostics.error_count() != 0)
    throw make_error(Error::Phase::compile, job.diagnostics.all(), sources_);
}

Compiled Compiler::finish(Job& job, std::optional<Compiled> compiled) {
  if (!compiled) {
    reader_.roll_back();
    report(job);
    throw make_error(Error::Phase::compile, job.diagnostics.all(), sources_);
  }
  try {
    report(job);
  } catch (...) {
    roll_back();  // A callback of the host has thrown, so the new globals will never get their memory.
    throw;
  }
  return std::move(*compiled);
}

grammar::Reading Compiler::read(grammar::Reader& reader, std::uint32_t file, Job& job, grammar::Mode mode) {
  std::optional<grammar::Reading> reading;
  on_large_stack([&] { reading = reader.read(file, job.diagnostics, mode); });
  return std::move(*reading);
}

std::optional<Compiled> Compiler::translate(Job& job, std::span<const sema::Input> inputs) {
  std::optional<Compiled> compiled;
  on_large_stack([&] { compiled = analyze_and_plan(job, inputs); });
  return compiled;
}

std::optional<Compiled> Compiler::analyze_and_plan(Job& job, std::span<const sema::Input> inputs) {
  if (job.diagnostics.error_count() != 0) return std::nullopt;

  std::optional<sema::Addition> addition = analyzer_.analyze(inputs, job.diagnostics);
  if (!addition) return std::nullopt;

  job.found_before_plan = job.diagnostics.all().size();
  plan_and_verify(job, *addition);
  if (job.diagnostics.error_count() != 0) {
    roll_back();
    return std::nullopt;
  }

  start_ups_.insert(start_ups_.end(), addition->start_up.begin(), addition->start_up.end());
  const ir::Function* main = analyzer_.find_function("main");
  return Compiled{
      std::move(addition->start_up), std::ranges::count(addition->defined, main) != 0 ? main : nullptr,
      std::move(addition->globals), std::move(addition->reinitialized), std::move(addition->natives)};
}

void Compiler::roll_back() {
  reader_.roll_back();
  on_large_stack([&] { analyzer_.roll_back(); });
  replan();
}

void Compiler::replan() {
  on_large_stack([&] {
    forget_plans();
    Diagnostics told_before;
    std::ignore = planner_.plan(program_.functions, told_before);
  });
}

void Compiler::trace(ir::Tracer& tracer) {
  analyzer_.trace(tracer);
  for (const std::uint32_t file : reader_.compact()) tracer.mark(Location{file});
}

void Compiler::sweep(const ir::Tracer& tracer) {
  start_ups_.clear();
  callers_.forget_unmarked(tracer);
  analyzer_.forget_unmarked(tracer);
  planner_.free_forgotten();
  program_.arena.keep_only([&](const void* object) { return tracer.has(object); });
}

void Compiler::plan_and_verify(Job& job, const sema::Addition& addition) {
  // Code that is run once never meets a later definition.
  for (ir::Function* function : addition.defined) {
    if (!instruments_.is_one_run && std::ranges::count(addition.start_up, function) == 0)
      callers_.add(*function);
  }
  std::vector<ir::Function*> functions = callers_.users_of(addition.redefined);
  std::erase_if(functions, [&](const ir::Function* function) { return !program_.has(*function); });
  const auto has_unknown_users = [](const ir::Function* function) {
    return function->is_address_taken || function->is_bound;
  };
  const bool changes_all = addition.replaces || (addition.overturns_premises && planner_.has_plans()) ||
                           std::ranges::any_of(functions, has_unknown_users);
  job.has_replanned = changes_all || !functions.empty();
  for (ir::Function* function : functions) forget(*function);
  const std::unordered_set<const ir::Function*> users(functions.begin(), functions.end());
  std::ranges::copy_if(addition.defined, std::back_inserter(functions),
                       [&](const ir::Function* function) { return !users.contains(function); });
  try {
    if (changes_all || !planner_.plan(functions, job.diagnostics)) {
      job.has_replanned = true;
      forget_plans();
      functions = program_.functions;
      std::ignore = planner_.plan(functions, job.diagnostics);
    }
    if (instruments_.on_info) job.remarks = planner_.remarks(functions);
    if (job.diagnostics.error_count() != 0) return;
    for (const ir::Function* function : addition.defined) ir::verify(*function);
  } catch (Fault& fault) {
    job.diagnostics.add(std::move(fault.diagnostic));
  }
}

void Compiler::forget_plans() {
  // What is done with must not be planned again: it might refuse a function's new body.
  for (ir::Function* spent : std::exchange(start_ups_, {})) *spent = {.index = spent->index};
  planner_.forget_all();
  stale_.is_all = true;
}

void Compiler::forget(ir::Function& function) {
  stale_.functions.push_back(&function);
  for (const ir::Function* outlined : planner_.forget(function)) stale_.functions.push_back(outlined);
}

void Compiler::remove(ir::Function& function) {
  forget(function);
  program_.remove(function);
}

void Compiler::report(const Job& job) const {
  if (instruments_.is_one_run && follower_rank() != 0) return;
  // Planning earlier sources again repeats what was said of them.
  const auto is_news = [&](Location where) { return !job.has_replanned || where.file >= job.first_file; };

  using Warned = Instruments::Warned;
  std::span<const Diagnostic> found = job.diagnostics.all();
  if (instruments_.has_warned == Warned::before_plan) found = found.subspan(job.found_before_plan);
  if (instruments_.has_warned == Warned::all) found = {};
  for (const Diagnostic& diagnostic : found) {
    if (diagnostic.severity == Severity::warning && is_news(diagnostic.where))
      tell(options_, diagnostic, sources_);
  }
  if (!instruments_.on_info) return;
  for (const auto& [where, text] : job.remarks) {
    if (where && is_news(where) && !sources_.file(where.file).is_library)
      instruments_.on_info(make_remark(where, text, sources_));
  }
}

}  // namespace accsh::engine
