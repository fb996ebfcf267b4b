// Compiled code, kept on disk from one run to the next. Any number of processes may share the folder, and
// whatever is wrong with it, or with an entry, costs only time.
#pragma once

#include <atomic>
#include <optional>
#include <string>
#include <string_view>

namespace accsh::jit {

/// Any thread may use it.
class DiskCache {
 public:
  /// In `$XDG_CACHE_HOME/accsh`, or else `~/.cache/accsh`. The folder is made for the first entry. Unless it
  /// `is_on`, it keeps nothing.
  explicit DiskCache(bool is_on);

  /// Names the code that this very build of accsh makes of `recipe`.
  [[nodiscard]] std::string key(std::string_view recipe) const;

  [[nodiscard]] std::optional<std::string> load(const std::string& key) const;
  void store(const std::string& key, const std::string& content);

 private:
  [[nodiscard]] std::string path_of(const std::string& key) const;
  [[nodiscard]] bool is_private() const;

  std::string folder_;  ///< Empty if there is none.
  std::string build_;
  std::atomic<std::uint64_t> stored_ = 0;
};

}  // namespace accsh::jit
