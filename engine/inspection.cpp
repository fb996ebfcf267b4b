// What the REPL's commands show of an engine.
#include <algorithm>

#include "engine/help.hpp"
#include "engine/report.hpp"
#include "engine/session.hpp"
#include "engine/tooling.hpp"
#include "grammar/vocabulary.hpp"
#include "ir/walk.hpp"
#include "runtime/offload.hpp"

namespace accsh::engine {
namespace {

/// Some lines of one text.
struct LineRange {
  std::uint32_t file = 0, first_line = 0, last_line = UINT32_MAX;

  [[nodiscard]] bool holds(Location where) const {
    return where && where.file == file && where.line >= first_line && where.line <= last_line;
  }
};

LineRange latest_with_kernels(const Compiler& compiler) {
  const std::vector<const KernelInfo*> kernels = compiler.kernels();
  return {kernels.empty() ? 0 : kernels.back()->site.where.file};
}

LineRange lines_of(Session& session, std::string_view name) {
  if (name.empty()) return latest_with_kernels(session.compiler());
  const ir::Function* function = session.compiler().analyzer().find_function(name);
  if (function == nullptr) throw Fault(Kind::undeclared, {}, "no function '{}' is defined", name);
  LineRange range{function->where.file, function->where.line, function->where.line};
  ir::walk(function->body, [&](const ir::Stmt& stmt) {
    if (stmt.where.file == range.file) range.last_line = std::max(range.last_line, stmt.where.line);
  });
  return range;
}

std::string_view name_of(runtime::DeviceChoice device) {
  if (device == runtime::DeviceChoice::gpu) return "gpu";
  return device == runtime::DeviceChoice::cpu ? "cpu" : "interp";
}

/// Those of an anonymous struct or union count as the whole's own.
std::vector<const ir::Member*> members_behind(const ir::Type* type) {
  while (type->kind == ir::TypeKind::pointer || type->kind == ir::TypeKind::array) type = type->element;
  std::vector<const ir::Member*> members;
  if (type->record == nullptr || type->record->number != ir::Record::Number::none) return members;
  for (const ir::Member& member : type->record->members) {
    if (member.name.empty()) {
      std::ranges::copy(members_behind(member.type), std::back_inserter(members));
    } else {
      members.push_back(&member);
    }
  }
  return members;
}

template <typename Action>
std::string answer(const Session& session, const Action& action) {
  return with_errors(Error::Phase::setup, session.sources(), action);
}

}  // namespace

Vocabulary vocabulary_of(bool is_openmp) {
  const grammar::Family family = is_openmp ? grammar::Family::omp : grammar::Family::acc;
  const auto add = [](std::vector<std::string>& names, const grammar::ClauseForm& form) {
    if (form.shape != grammar::Shape::unsupported) names.emplace_back(form.name);
  };
  Vocabulary words;
  for (const grammar::DirectiveForm& form : grammar::directive_forms(family))
    add(words.directives, form.head);
  for (const grammar::ClauseForm& form : grammar::clause_forms(family)) add(words.clauses, form);
  return words;
}

std::vector<Definition> Tooling::definitions() const {
  std::vector<Definition> definitions;
  for (const auto& [name, named] : session_->compiler().analyzer().names()) {
    if (const ir::Function* function = named.function)
      definitions.push_back({name, ir::to_string(*function->type), true});
    if (named.variable != nullptr) definitions.push_back({name, ir::to_string(*named.variable->type), false});
  }
  return definitions;
}

std::vector<std::string> Tooling::names() const {
  std::vector<std::string> names = session_->library_names();
  for (std::string& macro : session_->compiler().macro_names()) names.push_back(std::move(macro));
  for (const auto& [name, named] : session_->compiler().analyzer().names()) names.push_back(name);
  return names;
}

std::vector<std::string> Tooling::members(std::span<const std::string> path) const {
  const ir::Variable* variable = session_->compiler().analyzer().find_variable(path.front());
  if (variable == nullptr) return {};
  std::vector<const ir::Member*> members = members_behind(variable->type);
  for (const std::string& step : path.subspan(1)) {
    const auto next = std::ranges::find(members, step, &ir::Member::name);
    if (next == members.end()) return {};
    members = members_behind((*next)->type);
  }
  std::vector<std::string> names(members.size());
  std::ranges::transform(members, names.begin(), &ir::Member::name);
  return names;
}

std::string Tooling::help(std::string_view name) const {
  return answer(*session_, [&] { return help_on(*session_, name); });
}

bool Tooling::takes_arguments() const {
  const sema::Analyzer& names = session_->compiler().analyzer();
  const ir::Function* main = names.find_function("main");
  const auto reads_them = [](const ir::Function* function) {
    return function->is_library && (function->name == "accsh_argc" || function->name == "accsh_argv");
  };
  return (main != nullptr && !main->parameters.empty()) ||
         std::ranges::any_of(session_->compiler().program().functions, reads_them);
}

std::string Tooling::present() const {
  session_->collect_garbage();
  return answer(*session_, [&]() -> std::string {
    runtime::Offload& offload = session_->runtime().offload();
    std::vector<runtime::PresentData> present = offload.present_data();
    if (present.empty()) {
      const bool is_shared = offload.resolve() == runtime::DeviceChoice::cpu;
      return is_shared ? "the cpu device shares the host's memory, so all data is present\n"
                       : "no data is on the device\n";
    }
    std::ranges::stable_sort(present, {}, [](const runtime::PresentData& data) { return data.site->name; });
    constexpr std::string_view row = "{:<16} {:>12} {:>12} {:>10}{}\n";
    std::string table = fmt::format(row, "name", "offset", "bytes", "references", "");
    for (const runtime::PresentData& data : present) {
      table += fmt::format(row, data.site->name, data.offset, data.bytes, data.references,
                           data.rows != 0 ? fmt::format("  with {} rows", data.rows) : "");
    }
    return table;
  });
}

std::string Tooling::info(std::string_view function) const {
  return answer(*session_, [&] {
    const LineRange range = lines_of(*session_, function);
    std::string lines;
    for (const auto& [where, text] : session_->compiler().remarks()) {
      if (range.holds(where))
        lines += fmt::format("{}:{}:{}: info: {}\n", session_->sources().file(where.file).name, where.line,
                             where.column, text);
    }
    return lines;
  });
}

std::string Tooling::ptx(std::string_view function) const {
  return answer(*session_, [&] {
    const LineRange range = lines_of(*session_, function);
    runtime::Offload& offload = session_->runtime().offload();
    Emission emission;
    if (offload.resolve() == runtime::DeviceChoice::gpu)
      emission.architecture = offload.unit(session_->thread())->device->properties().architecture;
    std::vector<const KernelInfo*> kernels = session_->compiler().kernels();
    std::erase_if(kernels, [&](const KernelInfo* kernel) { return !range.holds(kernel->site.where); });
    return session_->back_ends().emit(kernels, emission);
  });
}

std::string Tooling::device() const {
  return answer(*session_, [&] {
    runtime::Offload& offload = session_->runtime().offload();
    const runtime::DeviceProperties properties = offload.unit(session_->thread())->device->properties();
    return fmt::format("{}: {}, {} MiB\n", name_of(offload.resolve()), properties.name,
                       properties.memory >> 20);
  });
}

void Tooling::change_device(Device device) { session_->change_device(device); }

}  // namespace accsh::engine
