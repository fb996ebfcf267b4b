#include "stdlib/library.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <mutex>
#include <utility>

#include "stdlib/state.hpp"
#include "stdlib/table.hpp"
#include "support/construct.hpp"

namespace accsh::stdlib {
namespace {

using Texts = std::map<std::string, std::string, std::less<>>;

struct Precision {
  std::string_view type;
  std::string_view suffix;
};
constexpr std::array<Precision, 3> precisions{{{"double", ""}, {"float", "f"}, {"long double", "l"}}};

/// The text of `name`, if it is one precision of a generic function.
std::optional<std::string> generic_text(std::string_view name) {
  for (const Precision& precision : precisions) {
    if (!name.ends_with(precision.suffix)) continue;
    const Entry* entry = Table::standard().find(name.substr(0, name.size() - precision.suffix.size()));
    if (entry != nullptr && entry->is_generic)
      return instantiate(entry->text, precision.type, precision.suffix);
  }
  return std::nullopt;
}

std::string_view c_type(Scalar type) {
  switch (type) {
    case Scalar::f32: return "float";
    case Scalar::f64: return "double";
    case Scalar::f80: return "long double";
    case Scalar::i64: return "long long";
    default: return "int";
  }
}

std::string math_prototype(std::string_view name, std::span<const Scalar> types) {
  std::string text = fmt::format("{} {}({}", c_type(types[0]), name, c_type(types[1]));
  for (const Scalar type : types.subspan(2)) text += fmt::format(", {}", c_type(type));
  return text + ");";
}

State& attach_state(runtime::Runtime& runtime, Options options) {
  runtime.library = std::make_unique<State>(runtime, std::move(options));
  return static_cast<State&>(*runtime.library);
}

/// `fegetenv` and `fesetenv` would take ten times as long as the rest of a call into a script. The x87's
/// flags are slow to set, so they move to the same bits of MXCSR, where `fetestexcept` looks too.
void exchange_environment(FloatEnvironment& last, const FloatEnvironment& next) {
  constexpr std::uint16_t flags = 0x3F;
  std::uint16_t status = 0;
  asm volatile("stmxcsr %0; fnstcw %1; fnstsw %2" : "=m"(last.sse), "=m"(last.x87), "=a"(status));
  if (next.sse != last.sse) asm volatile("ldmxcsr %0" : : "m"(next.sse));
  if ((status & flags) != 0) {
    asm volatile("fnclex");
    last.sse |= status & flags;
  }
  if (next.x87 != last.x87) asm volatile("fldcw %0" : : "m"(next.x87));
}

}  // namespace

struct Library::Made {
  /// Keeps `text` for as long as the library lives.
  std::string_view keep(std::string_view name, const std::string& text) {
    const std::scoped_lock lock(mutex);
    return texts.try_emplace(std::string(name), text).first->second;
  }

  std::mutex mutex;
  Texts texts;
  std::map<std::string, ir::Builtin, std::less<>> builtins;
};

Library::Library(runtime::Runtime& runtime, Options options)
    : state_(attach_state(runtime, std::move(options))),
      has_threads_(state_.threads.has_any()),
      made_(std::make_unique<Made>()) {}

Library::~Library() = default;

std::optional<std::string_view> Library::header(std::string_view name) const {
  return Table::standard().find_header(name);
}

LibraryText::Yields Library::yielding(std::string_view header) const {
  return Table::standard().yielding(header);
}

std::optional<std::string_view> Library::implicit_macro(std::string_view name) const {
  if (const auto line = Table::standard().find_macro(name)) return line;

  // GNU C also knows the standard functions as `__builtin_sqrt` and so on. `__builtin_nan` is a constant.
  constexpr std::string_view prefix = "__builtin_";
  if (!name.starts_with(prefix) || name.starts_with("__builtin_nan") || declaration(name))
    return std::nullopt;
  const std::string_view plain = name.substr(prefix.size());
  const auto text = declaration(plain);
  if (!text || text->starts_with("typedef")) return std::nullopt;
  return made_->keep(fmt::format("#{}", name), fmt::format("#define {} {}", name, plain));
}

std::optional<std::string_view> Library::declaration(std::string_view name) const {
  const Entry* entry = Table::standard().find(name);
  if (entry == nullptr || entry->is_generic) {
    auto text = generic_text(name);
    if (!text) return std::nullopt;
    return made_->keep(name, *text);
  }
  if (!entry->text.empty()) return entry->text;
  if (entry->native == nullptr) return std::nullopt;
  return made_->keep(name, math_prototype(name, entry->types));
}

std::optional<std::string_view> Library::refusal(std::string_view name) const {
  return Table::standard().find_refusal(name);
}

const ir::Builtin* Library::find(std::string_view name) const {
  const Entry* entry = Table::standard().find(name);
  if (entry == nullptr || entry->types.empty()) return nullptr;
  const bool is_notice = name == construct_call::entered || name == construct_call::left;
  if (is_notice && state_.runtime.options().listener == nullptr) return nullptr;

  const std::scoped_lock lock(made_->mutex);
  const auto [slot, is_new] = made_->builtins.try_emplace(std::string(name));
  if (is_new) {
    slot->second = {.name = slot->first,
                    .kind = entry->kind,
                    .signature = {entry->types.front(), {entry->types.begin() + 1, entry->types.end()}},
                    .is_variadic = entry->is_variadic,
                    .keeps_pointers = entry->keeps_pointers,
                    .operation = entry->operation,
                    .invoke = entry->invoke,
                    .native = entry->native};
  }
  return &slot->second;
}

std::vector<std::string> Library::names() const {
  std::vector<std::string> names;
  for (const auto& [name, entry] : Table::standard().entries()) {
    if (entry.is_generic) {
      for (const Precision& precision : precisions)
        names.push_back(std::string(name).append(precision.suffix));
    } else if (!entry.text.empty() || entry.native != nullptr) {
      names.emplace_back(name);
    }
  }
  std::ranges::sort(names);
  return names;
}

MainArguments Library::main_arguments() { return state_.arguments(); }

void Library::end_threads(runtime::Thread& caller, bool ends_process, const std::exception_ptr& failure) {
  state_.threads.end(caller, ends_process, failure);
}

std::span<const ExitHandler> Library::exit_handlers() const { return state_.exit_handlers; }

void Library::drop_exit_handlers(std::size_t count) { state_.drop_exit_handlers(count); }

int Library::finish(runtime::Thread& thread, int status) {
  while (!state_.exit_handlers.empty()) {
    const ExitHandler handler = state_.exit_handlers.back();
    drop_exit_handlers(state_.exit_handlers.size() - 1);
    const std::size_t locals = thread.locals.mark();
    const std::size_t regions = thread.regions.size();
    try {
      runtime::Value unused{};
      thread.call_pointer(handler.function, {}, nullptr, unused, *handler.site);
    } catch (const runtime::ScriptExit& exit) {
      status = exit.status;
      thread.reset(locals, regions);
    }
  }
  flush();
  if (status == 0) mpi::require_finalized(*state_.mpi_job);
  return status;
}

void Library::flush() { state_.streams.flush_all(); }

void Library::hide_progress() { state_.progress.hide(); }

Library::FloatScope::FloatScope(Library& library) : state_(library.state_) {
  exchange_environment(host_, state_.float_environment);
}

Library::FloatScope::~FloatScope() { exchange_environment(state_.float_environment, host_); }

}  // namespace accsh::stdlib
