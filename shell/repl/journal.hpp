// The entries of a session that have worked, as `:save` writes them and `:load` reads them again.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace accsh::shell {

/// A saved session is a script, with a comment line before each entry. Only entry by entry may it define a
/// name twice, so `:load` takes it apart there.
class Journal {
 public:
  /// An entry that `shows_value` gets the `;` that it lacks.
  void add(std::string_view entry, bool shows_value);

  /// A program that `:load` has run is saved as an `#include`, with a comment that `program_of` knows.
  void add_program(const std::string& path);
  static std::optional<std::string> program_of(std::string_view entry);

  void clear() { entries_.clear(); }
  [[nodiscard]] std::size_t size() const { return entries_.size(); }

  /// It replaces no file but an earlier session. Throws `UsageError`.
  void save(const std::string& path) const;

  /// Nothing unless the file is a saved session.
  static std::optional<std::vector<std::string>> load(const std::string& path);

 private:
  std::vector<std::string> entries_;
};

}  // namespace accsh::shell
