#include "engine/host_names.hpp"

#include <vector>

#include "engine/host_types.hpp"

namespace accsh::engine {

void declare_for_host(Session& session, std::string_view name, std::string text, bool is_reserved) {
  require_identifier(name);
  sema::Analyzer& names = session.compiler().analyzer();
  const bool was_reserved = names.reserve(name, false);
  const Source source{"<host>", std::move(text), true};
  Compiled compiled;
  try {
    compiled = session.compiler().compile({&source, 1});
  } catch (const Error&) {
    names.reserve(name, was_reserved);
    throw Fault(Kind::usage, {},
                "scripts cannot have '{}': a name in it is a keyword, a macro or a type, or is there twice",
                source.text->substr(0, source.text->find('\n')));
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
