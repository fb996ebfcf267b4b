#include "grammar/reader.hpp"

#include <algorithm>
#include <utility>

#include "grammar/carry_over.hpp"
#include "grammar/foreign.hpp"
#include "grammar/library.hpp"
#include "grammar/predefined.hpp"
#include "grammar/preprocessor.hpp"
#include "grammar/print_tokens.hpp"
#include "grammar/productions.hpp"

namespace accsh::grammar {
namespace {

/// Whether the last line ends in a backslash.
bool is_continued(std::string_view text) {
  if (text.ends_with('\n')) text.remove_suffix(1);
  return text.ends_with('\\') || text.ends_with("\\\r");
}

/// With the macros and includes of the options before it.
Token* tokens_of(Context& context, std::uint32_t file) {
  Environment& environment = context.environment;
  const ReaderOptions& options = environment.options;
  if (std::exchange(environment.settings.has_read_options, true))
    return preprocess(context, file, Layer::program);

  if (!options.macros.empty())
    preprocess(context, environment.sources.add(std::string(options_file), option_lines(options)),
               Layer::program);
  return preprocess(context, file, Layer::program, options.first_includes);
}

std::vector<const Stmt*> parse(Context& context, std::uint32_t file) {
  Token* tokens = tokens_of(context, file);
  // A faulty directive leaves text out, so the parser would only find false errors.
  if (context.diagnostics.error_count() != 0) return {};
  declare_library_names(context, tokens);
  Parser parser(context, Layer::program, tokens);
  return translation_unit(parser);
}

void report(const Diagnostics& found, const Sources& sources, Diagnostics& diagnostics) {
  const auto first_error = std::ranges::find(found.all(), Severity::error, &Diagnostic::severity);
  if (first_error != found.all().end()) {
    if (std::optional<Diagnostic> better = foreign_language(*first_error, sources)) {
      diagnostics.add(std::move(*better));
      return;
    }
  }
  // A line's first error mostly causes the rest.
  Location last_error;
  for (const Diagnostic& diagnostic : found.all()) {
    if (diagnostic.severity == Severity::error) {
      const Location previous = std::exchange(last_error, diagnostic.where);
      if (previous && previous.file == last_error.file && previous.line == last_error.line) continue;
    }
    diagnostics.add(diagnostic);
  }
}

}  // namespace

struct Reader::State {
  Environment environment;
  Settings committed;
  std::optional<std::pair<std::uint32_t, std::uint32_t>> superseded;
};

Reader::Reader(Sources& sources, const LibraryText& library, ReaderOptions options)
    : state_(new State{{sources, library, std::move(options)}}) {
  predefine_macros(state_->environment);
}

Reader::Reader(Reader&& other) noexcept = default;
Reader& Reader::operator=(Reader&& other) noexcept = default;
Reader::~Reader() = default;

Reading Reader::read(std::uint32_t file, Diagnostics& diagnostics, Mode mode) {
  commit();
  Environment& environment = state_->environment;
  if (mode == Mode::repl && is_continued(environment.sources.file(file).text)) return {Outcome::incomplete};

  environment.first_own_file = file;
  if (const auto files = std::exchange(state_->superseded, std::nullopt))
    forget_directives(environment, files->first, files->second);

  std::vector<bool>& may_contract = environment.settings.may_contract;
  may_contract = {mode == Mode::repl ? may_contract.front() : environment.options.may_contract};

  Context context{environment, mode};
  std::vector<const Stmt*> items;
  try {
    items = parse(context, file);
  } catch (const Fault& fault) {
    context.diagnostics.add(fault.diagnostic);
  }

  const bool has_errors = context.diagnostics.error_count() != 0;
  if (has_errors) roll_back();
  if (has_errors && mode == Mode::repl && context.ran_out) return {Outcome::incomplete};
  report(context.diagnostics, environment.sources, diagnostics);
  if (has_errors) return {Outcome::failed};
  return {Outcome::complete, {std::move(context.library_items), std::move(items), context.arena.release()}};
}

std::string Reader::expand(std::uint32_t file, Diagnostics& diagnostics, bool marks_lines) {
  Context context{state_->environment};
  std::string text;
  try {
    text = print_tokens(tokens_of(context, file), context.environment.sources, marks_lines);
  } catch (const Fault& fault) {
    context.diagnostics.add(fault.diagnostic);
  }
  report(context.diagnostics, context.environment.sources, diagnostics);
  return text;
}

void Reader::commit() {
  state_->environment.symbols.commit();
  state_->committed = state_->environment.settings;
}

void Reader::roll_back() {
  state_->environment.symbols.roll_back();
  state_->environment.settings = state_->committed;
}

void Reader::supersede(std::uint32_t first_file, std::uint32_t last_file) {
  state_->superseded = {first_file, last_file};
}

std::vector<std::uint32_t> Reader::compact() {
  Environment& old = state_->environment;
  std::unique_ptr<State> fresh(new State{{old.sources, old.library, old.options}});
  carry_over(old, fresh->environment);
  state_ = std::move(fresh);
  commit();

  std::vector<std::uint32_t> files;
  for (const Macro& macro : state_->environment.macros) files.push_back(macro.where.file);
  return files;
}

std::vector<std::string> Reader::macro_names() const {
  std::vector<std::string> names;
  for (const Symbol& symbol : state_->environment.symbols.all()) {
    if (symbol.macro[Layer::program] != nullptr) names.emplace_back(symbol.text);
  }
  return names;
}

}  // namespace accsh::grammar
