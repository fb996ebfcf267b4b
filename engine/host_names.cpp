#include "engine/host_names.hpp"

#include <algorithm>
#include <vector>

#include "engine/host_types.hpp"

namespace accsh::engine {
namespace {

/// Keeps the scripts' macros out of `text`: `#define float double` must not change the host's types.
std::string shielded(std::string text, const std::vector<std::string>& macros) {
  std::string before;
  std::string after;
  for (const std::string& macro : macros) {
    if (text.find(macro) == std::string::npos) continue;
    before += fmt::format("#pragma push_macro(\"{0}\")\n#undef {0}\n", macro);
    after += fmt::format("\n#pragma pop_macro(\"{}\")", macro);
  }
  return text.insert(0, before).append(after);
}

}  // namespace

void declare_for_host(Session& session, std::string_view name, const std::string& text, bool is_reserved) {
  require_identifier(name);
  const std::vector<std::string> macros = session.compiler().macro_names();
  if (std::ranges::count(macros, name) != 0)
    throw Fault(Kind::usage, {}, "'{}' is a macro in scripts; choose another name, or #undef it", name);
  sema::Analyzer& names = session.compiler().analyzer();
  const bool was_reserved = names.reserve(name, false);
  const Source source{"<host>", shielded(text, macros), true};
  Compiled compiled;
  try {
    compiled = session.compiler().compile({&source, 1});
  } catch (const Error&) {
    names.reserve(name, was_reserved);
    throw Fault(Kind::usage, {},
                "scripts cannot have '{}': a name in it is a keyword, a macro or a type, or is there twice",
                text.substr(0, text.find('\n')));
  }
  names.reserve(name, is_reserved);
  compiled.start_up.clear();
  session.run(compiled);
}

bool is_hosts(const Session& session, const ir::Variable& variable) {
  return session.sources().file(variable.where.file).is_library;
}

Fault undefined(Session& session, std::string_view name, bool is_function) {
  std::vector<std::string_view> known;
  const auto add_names = [&](const auto& entities) {
    for (const auto* entity : entities) {
      if (entity->name != name && !entity->name.empty()) known.emplace_back(entity->name);
    }
  };
  if (is_function) {
    add_names(session.compiler().program().functions);
  } else {
    add_names(session.compiler().program().globals);
  }
  return {Kind::undeclared,
          {},
          "no script has defined the {} '{}'{}",
          is_function ? "function" : "variable",
          name,
          did_you_mean(name, known)};
}

}  // namespace accsh::engine
