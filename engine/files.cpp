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

/// Reads to the end and trusts no size, so that a pipe will do.
std::string read_all(const std::string& path) {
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

}  // namespace

Files::Files(bool is_sandboxed, const std::vector<std::string>& include_paths) : is_sandboxed_(is_sandboxed) {
  for (const std::string& path : include_paths) open_folder(path);
}

std::string Files::read_script(const std::string& path) {
  std::string text = read_all(path);
  open_folder(fs::path(path).replace_filename("."));
  return text;
}

std::optional<std::string> Files::read_include(const std::string& path) const {
  std::error_code error;
  if (!fs::is_regular_file(path, error) || !may_include(path)) return std::nullopt;
  return read_all(path);
}

void Files::open_folder(const std::string& path) {
  std::error_code error;
  const std::string folder = fs::canonical(path, error) / "";
  if (!error && std::ranges::count(open_folders_, folder) == 0) open_folders_.push_back(folder);
}

bool Files::may_include(const std::string& path) const {
  if (!is_sandboxed_) return true;
  std::error_code error;
  const std::string file = fs::canonical(path, error);
  return std::ranges::any_of(open_folders_,
                             [&](const std::string& folder) { return file.starts_with(folder); });
}

}  // namespace accsh::engine
