#include "engine/files.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <system_error>

#include "support/diagnostic.hpp"

namespace accsh::engine {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t largest_source = 64UL << 20;

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};

Fault unreadable(const std::string& path) {
  return {Kind::file, {}, "cannot read '{}': {}", path, std::generic_category().message(errno)};
}

std::string real_folder(const fs::path& path) {
  std::error_code error;
  const fs::path folder = fs::canonical(path, error);
  return error ? "" : folder / "";
}

/// By its ending, and as no part of its path is hidden.
bool is_c_source(const fs::path& relative) {
  constexpr std::array endings{".h", ".c", ".acc", ".inc", ".def"};
  return std::ranges::count(endings, relative.extension()) != 0 &&
         std::ranges::none_of(relative, [](const fs::path& part) { return part.native().starts_with('.'); });
}

}  // namespace

/// Reads to the end and trusts no size, so that a pipe will do.
std::string read_source(const std::string& path) {
  const std::unique_ptr<std::FILE, CloseFile> file(std::fopen(path.c_str(), "rbe"));
  if (!file) throw unreadable(path);
  std::string text;
  std::array<char, 1U << 14> chunk{};
  while (const std::size_t count = std::fread(chunk.data(), 1, chunk.size(), file.get())) {
    text.append(chunk.data(), count);
    if (text.size() > largest_source) {
      throw Fault(Kind::limit, {}, "'{}' is larger than the {} MiB that a source file may have", path,
                  largest_source >> 20);
    }
  }
  if (std::ferror(file.get()) != 0) throw unreadable(path);
  return text;
}

std::string identity_of(const std::string& path) {
  std::error_code error;
  const std::string real = fs::canonical(path, error);
  return error ? path : real;
}

Files::Files(bool is_sandboxed, const std::vector<std::string>& include_paths) : is_sandboxed_(is_sandboxed) {
  for (const std::string& path : include_paths) open_folders_.push_back(real_folder(path));
}

void Files::set_script(const std::optional<std::string>& path) {
  script_folder_ = path && is_sandboxed_ ? real_folder(fs::path(*path).replace_filename(".")) : "";
}

std::optional<std::string> Files::read_include(const std::string& path) const {
  std::error_code error;
  if (!fs::is_regular_file(path, error) || !may_include(path)) return std::nullopt;
  return read_source(path);
}

bool Files::may_include(const std::string& path) const {
  if (!is_sandboxed_) return true;
  std::error_code error;
  const std::string file = fs::canonical(path, error);
  const auto holds_it = [&](const std::string& folder) {
    return !folder.empty() && file.starts_with(folder);
  };
  return std::ranges::any_of(open_folders_, holds_it) ||
         (holds_it(script_folder_) && is_c_source(file.substr(script_folder_.size())));
}

}  // namespace accsh::engine
