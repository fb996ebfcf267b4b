#include "shell/repl/completion.hpp"

#include <algorithm>
#include <filesystem>
#include <optional>

#include "shell/repl/commands.hpp"
#include "shell/repl/text.hpp"

namespace accsh::shell {
namespace {

using Words = std::vector<std::string>;

constexpr std::string_view keywords =
    "bool break case char const continue default double else enum extern false float goto inline int long "
    "restrict "
    "return short signed sizeof static struct switch true typedef union unsigned void volatile while for";
constexpr std::string_view preprocessor_words =
    "define elif else endif error if ifdef ifndef include pragma undef";

Words to_words(std::string_view text) {
  Words words;
  while (!(text = trim(text)).empty()) words.emplace_back(take_word(text));
  return words;
}

Completions matching(std::string_view start, Words words) {
  // The implementation's own names would crowd the list.
  std::erase_if(words, [&](const std::string& word) {
    return !word.starts_with(start) || (start.empty() && word.starts_with('_'));
  });
  std::ranges::sort(words);
  words.erase(std::ranges::unique(words).begin(), words.end());
  return {start.size(), std::move(words)};
}

Completions complete_file(std::string_view path) {
  const std::string_view folder = path.substr(0, path.rfind('/') + 1);
  const std::string_view start = path.substr(folder.size());
  Words names;
  std::error_code error;
  for (const auto& entry :
       std::filesystem::directory_iterator(folder.empty() ? "." : expand_home(folder), error)) {
    const std::string name = entry.path().filename();
    if (!start.empty() || !name.starts_with('.'))
      names.push_back(entry.is_directory(error) ? name + '/' : name);
  }
  return matching(start, std::move(names));
}

/// What may follow the words that a directive has so far: more of its name, or once that is whole, a clause.
Words directive_words(bool is_openmp, std::string_view rest) {
  std::string written;
  for (const std::string& word : to_words(rest)) written += word + ' ';
  const engine::Vocabulary vocabulary = engine::vocabulary_of(is_openmp);
  Words words;
  for (std::string name : vocabulary.directives) {
    name += ' ';
    if (written.starts_with(name)) {
      words.insert(words.end(), vocabulary.clauses.begin(), vocabulary.clauses.end());
    } else if (name.starts_with(written)) {
      words.push_back(name.substr(written.size(), name.find(' ', written.size()) - written.size()));
    }
  }
  return words;
}

Words names_of(const engine::Tooling& engine) {
  Words names = engine.names();
  for (std::string& keyword : to_words(keywords)) names.push_back(std::move(keyword));
  return names;
}

/// `before` is what stands between the `#` and the word to complete.
Words preprocessor_choices(std::string_view before, const engine::Tooling& engine) {
  const std::string_view keyword = take_word(before);
  if (keyword.empty()) return to_words(preprocessor_words);
  if (keyword != "pragma" || std::ranges::count(before, '(') > std::ranges::count(before, ')'))
    return names_of(engine);
  const std::string_view family = take_word(before);
  return family.empty() ? Words{"acc", "omp"} : directive_words(family == "omp", before);
}

Words command_names() {
  Words names;
  for (const Command& command : commands()) names.emplace_back(command.name);
  return names;
}

Words function_names(const engine::Tooling& engine) {
  Words names;
  for (const engine::Definition& definition : engine.definitions()) {
    if (definition.is_function) names.push_back(definition.name);
  }
  return names;
}

/// What follows the quote of a string that has not been closed.
std::optional<std::string_view> open_string(std::string_view line) {
  char quote = 0;
  std::size_t start = 0;
  for (std::size_t i = 0; i < line.size(); ++i) {
    if (quote != 0 && line[i] == '\\') {
      ++i;
    } else if (line[i] == quote) {
      quote = 0;
    } else if (quote == 0 && (line[i] == '"' || line[i] == '\'')) {
      quote = line[i];
      start = i + 1;
    }
  }
  return quote == '"' ? std::optional(line.substr(start)) : std::nullopt;
}

std::string_view take_last_name(std::string_view& text) {
  std::size_t start = text.size();
  while (start > 0 && is_name_character(text[start - 1])) --start;
  const std::string_view name = text.substr(start);
  text.remove_suffix(name.size());
  return name;
}

/// The names in a last `a.b[i]->c.`; none if the text ends in no `.` or `->`.
Words member_path(std::string_view text) {
  Words path;
  while (text.ends_with('.') || text.ends_with("->")) {
    text.remove_suffix(text.ends_with('.') ? 1 : 2);
    for (int depth = 0; !text.empty() && (depth > 0 || text.ends_with(']')); text.remove_suffix(1))
      depth += static_cast<int>(text.back() == ']') - static_cast<int>(text.back() == '[');
    path.emplace(path.begin(), take_last_name(text));
  }
  return path;
}

Completions complete_command(std::string_view line, const engine::Tooling& engine) {
  const std::string_view name = take_word(line);
  if (line.empty()) return matching(name, command_names());
  const Command* command = find_command(name);
  line = trim_start(line);
  switch (command != nullptr ? command->argument : Argument::none) {
    case Argument::file: return complete_file(line);
    case Argument::name: return line.empty() ? Completions{} : matching(line, engine.names());
    case Argument::function: return matching(line, function_names(engine));
    case Argument::device: return matching(line, {"auto", "cpu", "gpu", "interp"});
    case Argument::plot:
    case Argument::code: return complete(line, engine);
    case Argument::none: break;
  }
  return {};
}

}  // namespace

Completions complete(std::string_view line, const engine::Tooling& engine) {
  line = trim_start(line);
  if (line.starts_with(':')) return complete_command(line, engine);
  if (const auto path = open_string(line)) return complete_file(*path);
  const std::string_view word = take_last_name(line);
  if (const Words path = member_path(line); !path.empty()) return matching(word, engine.members(path));
  if (line.starts_with('#')) return matching(word, preprocessor_choices(line.substr(1), engine));
  return word.empty() ? Completions{} : matching(word, names_of(engine));
}

}  // namespace accsh::shell
