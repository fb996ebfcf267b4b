#include "grammar/includes.hpp"

#include <algorithm>
#include <filesystem>

namespace accsh::grammar {

namespace fs = std::filesystem;

std::optional<HeaderName> parse_header_name(std::span<const Token> tokens) {
  if (tokens.empty()) return std::nullopt;
  const Token& first = tokens.front();
  if (first.kind == tok::string && first.text().starts_with('"')) {
    return HeaderName{std::string(first.text().substr(1, first.text().size() - 2)), true, first.where};
  }
  const auto close = std::ranges::find(tokens, ">"_tok, &Token::kind);
  if (first.kind != "<"_tok || close == tokens.end()) return std::nullopt;
  return HeaderName{join({tokens.begin() + 1, close}), false, first.where};
}

std::string normal_path(const std::string& path) { return fs::path(path).lexically_normal(); }

std::uint32_t IncludeSearch::find(const HeaderName& name) {
  const SourceFile& includer = environment_.sources.file(name.where.file);
  if (includer.is_library) return built_in(name.text);
  if (name.is_quoted || name.text.starts_with('/')) {
    if (const std::uint32_t file = on_disk(fs::path(includer.name).parent_path() / name.text, name))
      return file;
  }
  const ReaderOptions& options = environment_.options;
  if (const std::uint32_t file = name.is_quoted ? in_folders(options.quote_directories, name) : 0)
    return file;

  if (environment_.library.yielding(name.text) == LibraryText::Yields::never) {
    if (const std::uint32_t file = built_in(name.text)) return file;
  }
  const std::uint32_t file = in_folders(options.include_directories, name);
  return file != 0 ? file : in_system(name);
}

std::uint32_t IncludeSearch::find_next(const HeaderName& name) {
  const fs::path includer = normal_path(environment_.sources.file(name.where.file).name);
  const std::vector<std::string>& folders = environment_.options.include_directories;
  const auto own = std::ranges::find_if(folders, [&](const std::string& folder) {
    return (fs::path(folder) / name.text).lexically_normal() == includer;
  });
  const std::uint32_t file = own == folders.end() ? 0 : in_folders({own + 1, folders.end()}, name);
  return file != 0 ? file : in_system(name);
}

std::uint32_t IncludeSearch::find_first_include(const std::string& name, Location where) {
  const HeaderName header{name, true, where};
  if (const std::uint32_t file = on_disk(name, header)) return file;
  if (const std::uint32_t file = find(header)) return file;
  throw Fault(Kind::file, {}, "cannot find the header '{}', which -include names", name);
}

std::uint32_t IncludeSearch::in_folders(std::span<const std::string> folders, const HeaderName& name) {
  for (const std::string& folder : folders) {
    if (const std::uint32_t file = on_disk(fs::path(folder) / name.text, name)) return file;
  }
  return 0;
}

/// The built-in headers count among the system's.
std::uint32_t IncludeSearch::in_system(const HeaderName& name) {
  if (environment_.library.yielding(name.text) != LibraryText::Yields::to_all) {
    if (const std::uint32_t file = built_in(name.text)) return file;
  }
  const std::string& includer = environment_.sources.file(name.where.file).name;
  for (const std::string_view folder : system_header_folders) {
    const std::string path = fs::path(folder) / name.text;
    if (const std::uint32_t file = path != includer ? on_disk(path, name) : 0) return file;
  }
  return built_in(name.text);
}

std::uint32_t IncludeSearch::built_in(const std::string& name) {
  const auto [entry, is_new] = built_ins_.try_emplace(name, 0);
  if (!is_new) return entry->second;
  if (const std::optional<std::string_view> text = environment_.library.header(name)) {
    entry->second = environment_.sources.add(fmt::format("<{}>", name), std::string(*text), true);
  }
  return entry->second;
}

std::uint32_t IncludeSearch::on_disk(const std::string& path, const HeaderName& name) {
  const auto [entry, is_new] = files_.try_emplace(path, 0);
  if (!is_new || !environment_.options.read_file) return entry->second;
  try {
    if (std::optional<std::string> text = environment_.options.read_file(path)) {
      entry->second = environment_.sources.add(path, std::move(*text));
    }
  } catch (Fault& refusal) {
    // "math.h" needs no file.
    if (environment_.library.header(name.text)) return 0;
    refusal.diagnostic.where = name.where;
    throw;
  }
  return entry->second;
}

}  // namespace accsh::grammar
