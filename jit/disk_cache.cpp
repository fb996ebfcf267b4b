// An entry is a line with a checksum of its key and of the rest, then its content.
#include "jit/disk_cache.hpp"
#include "support/build_id.hpp"

#include <fmt/core.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/BLAKE3.h>
#include <llvm/Support/CachePruning.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/Path.h>
#include <llvm/Support/raw_ostream.h>

#include <unistd.h>
#include <algorithm>
#include <span>
#include <tuple>

namespace accsh::jit {
namespace {

namespace files = llvm::sys::fs;

// Together they bound the folder. Most entries take some 10 KiB.
constexpr std::uint64_t most_entries = 2048;
constexpr std::uint64_t largest_content = 1 << 20;

/// To prune is to look at every entry.
constexpr std::uint64_t stores_between_prunings = 256;

std::string digest(llvm::StringRef first, llvm::StringRef second) {
  llvm::BLAKE3 hasher;
  hasher.update(first);
  hasher.update(second);
  return llvm::toHex(hasher.final<16>(), true);
}

/// Readers see all of it or none.
bool write_at_once(const std::string& path, const std::string& content) {
  int descriptor = -1;
  llvm::SmallString<128> temporary;
  if (files::createUniqueFile(path + "-%%%%%%%%", descriptor, temporary)) return false;
  llvm::raw_fd_ostream file(descriptor, true);
  file << content;
  file.close();
  const bool is_written = !file.has_error() && !files::rename(temporary, path);
  file.clear_error();
  if (!is_written) std::ignore = files::remove(temporary);
  return is_written;
}

}  // namespace

DiskCache::DiskCache(bool is_on) : build_(is_on ? own_build_id() : "") {
  llvm::SmallString<128> home;
  if (!build_.empty() && llvm::sys::path::cache_directory(home) && llvm::sys::path::is_absolute(home))
    folder_ = (home + "/accsh").str();
}

std::string DiskCache::key(std::string_view recipe) const { return digest(build_, recipe); }

/// LLVM prunes only files that have this prefix.
std::string DiskCache::path_of(const std::string& key) const { return folder_ + "/llvmcache-" + key; }

/// Whoever can write there chooses the code that this process runs.
bool DiskCache::is_private() const {
  files::file_status folder;
  return !folder_.empty() && !files::status(folder_, folder) && folder.getUser() == geteuid() &&
         (folder.permissions() & (files::group_write | files::others_write)) == files::no_perms;
}

std::optional<std::string> DiskCache::load(const std::string& key) const {
  if (!is_private() || !files::is_regular_file(path_of(key))) return std::nullopt;
  const auto file = llvm::MemoryBuffer::getFile(path_of(key), false, false, true);
  if (!file) return std::nullopt;
  const auto [checksum, content] = (*file)->getBuffer().split('\n');
  return checksum == digest(key, content) ? std::optional(content.str()) : std::nullopt;
}

void DiskCache::store(const std::string& key, const std::string& content) {
  if (folder_.empty() || content.size() > largest_content) return;
  if (files::create_directories(folder_, true, files::owner_all) || !is_private()) return;
  if (!write_at_once(path_of(key), digest(key, content) + '\n' + content)) return;
  if (stored_++ % stores_between_prunings != 0) return;

  llvm::CachePruningPolicy policy;
  policy.Interval = std::chrono::seconds(0);
  policy.MaxSizeFiles = most_entries;
  // With a limit in bytes, LLVM ends the process if it cannot read the disk's size.
  policy.MaxSizePercentageOfAvailableSpace = 0;
  std::ignore = llvm::pruneCache(folder_, policy);
}

}  // namespace accsh::jit
