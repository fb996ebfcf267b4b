#include "engine/help.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "engine/dynamic.hpp"

asm(".pushsection .rodata\n"
    ".global accsh_library_page\n"
    ".hidden accsh_library_page\n"
    "accsh_library_page: .incbin \"" ACCSH_LIBRARY_PAGE
    "\"\n"
    ".byte 0\n"
    ".popsection");
extern "C" [[gnu::visibility("hidden")]] const char accsh_library_page[];

namespace accsh::engine {
namespace {

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t\n"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t\n") + 1);
}

std::vector<std::string_view> parts_of(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (std::size_t start = 0, end = 0; start <= text.size(); start = end + 1) {
    end = std::min(text.find(separator, start), text.size());
    parts.push_back(trimmed(text.substr(start, end - start)));
  }
  return parts;
}

/// Markdown, without its marks of code and the targets of its links.
std::string plain_text(std::string_view marked) {
  std::string text(marked);
  for (std::size_t end = 0; (end = text.find("](")) != std::string::npos;)
    text.erase(end, text.find(')', end) + 1 - end).erase(text.rfind('[', end), 1);
  std::erase(text, '`');
  return text;
}

/// A cell has a list of names, or one prototype.
bool cell_lists(std::string_view cell, std::string_view name) {
  const std::string code = plain_text(cell);
  const std::size_t open = code.find('(');
  if (open == std::string::npos) return std::ranges::count(parts_of(code, ' '), name) != 0;
  const std::size_t start = code.find_last_of(" *", open) + 1;
  return code.substr(start, open - start) == name;
}

struct PageEntry {
  std::string prototype;  ///< With the names of the parameters, if the page has them.
  std::string purpose;
};

/// From the row that lists `name` in a column of functions. A cell before it is its group, and one after it a
/// note.
std::optional<PageEntry> page_entry(std::string_view name) {
  std::string_view section;
  std::vector<std::string_view> headings;
  for (const std::string_view line : parts_of(accsh_library_page, '\n')) {
    if (line.starts_with("## ")) section = line.substr(3);
    const auto cells = line.starts_with('|') ? parts_of(line, '|') : std::vector<std::string_view>();
    if (cells.empty() || headings.empty()) headings = cells;
    for (std::size_t column = 1; column + 1 < std::min(cells.size(), headings.size()); ++column) {
      if (!headings[column].starts_with("Function")) continue;
      const bool may_have_suffix = headings[column].find("suffixes") != std::string_view::npos &&
                                   (name.ends_with('f') || name.ends_with('l'));
      if (!cell_lists(cells[column], name) &&
          !(may_have_suffix && cell_lists(cells[column], name.substr(0, name.size() - 1))))
        continue;
      const std::string code = plain_text(cells[column]), group = plain_text(cells[column - 1]),
                        note = plain_text(cells[column + 1]);
      if (code.ends_with(')'))
        return PageEntry{code, fmt::format("{}{}", headings[column + 1] == "Gives" ? "Gives " : "", note)};
      if (!section.ends_with(".h"))
        return PageEntry{"", fmt::format("{}, as in C and POSIX: see 'man {}'.", group, name)};
      return PageEntry{
          "", fmt::format("{}, as the {} standard has it. {}", section,
                          section == "omp.h" ? "OpenMP" : "OpenACC", group.empty() ? note : group + '.')};
    }
  }
  return std::nullopt;
}

/// The library's text may have types and helpers before the function, and a body after its prototype.
std::string prototype_in(std::string_view text, std::string_view name) {
  const std::size_t call = text.find(fmt::format("{}(", name));
  if (call == std::string_view::npos) return std::string(trimmed(text));
  const std::size_t start = text.find_last_of(";}\n", call) + 1;
  return std::string(trimmed(text.substr(start, text.find_first_of("{;", call) - start)));
}

/// The lines of comment right above a definition, passing over its directives.
std::string comment_above(const Sources& sources, Location where) {
  std::string comment, block;
  bool is_in_block = false;
  while (--where.line > 0) {
    const std::string_view line = sources.line(where), text = trimmed(line);
    if (text.starts_with("#pragma") && !is_in_block) continue;
    is_in_block |= text.ends_with("*/");
    if (!is_in_block && !text.starts_with("//")) break;
    if (const std::size_t open = text.find("/*"); is_in_block && open != std::string_view::npos) {
      if (open != 0) break;  // It belongs to the code on its line.
      is_in_block = false;
    }
    block.insert(0, fmt::format("{}\n", line));
    if (!is_in_block) comment.insert(0, std::exchange(block, {}));
  }
  return comment;
}

}  // namespace

std::string help_on(Session& session, std::string_view name) {
  const sema::Analyzer& names = session.compiler().analyzer();
  if (const ir::Function* function = names.find_function(name); function != nullptr && !function->is_library)
    return fmt::format("{}\n{}", prototype_of(*function, session.sources()).text,
                       comment_above(session.sources(), function->where));
  if (const ir::Variable* variable = names.find_variable(name))
    return fmt::format("{} is a variable of the type '{}'\n", name, ir::to_string(*variable->type));

  const std::optional<std::string_view> text = session.library().declaration(name);
  std::optional<PageEntry> entry = page_entry(name);
  if (entry && entry->prototype.empty()) entry->prototype = prototype_in(text.value_or(name), name);
  if (entry) return fmt::format("{}\n{}\n", entry->prototype, trimmed(entry->purpose));
  if (text) return prototype_in(*text, name) + '\n';
  if (const auto macro = session.library().implicit_macro(name)) return fmt::format("{}\n", *macro);
  const std::vector<std::string> known = session.library_names();
  const std::vector<std::string_view> choices(known.begin(), known.end());
  throw Fault(Kind::undeclared, {}, "there is no function or variable '{}'{}", name,
              did_you_mean(name, choices));
}

}  // namespace accsh::engine
