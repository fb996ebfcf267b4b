// Writes diagnostics and reports to standard error: as plain text, in colour, or as lines of JSON.
#pragma once

#include <accsh/accsh.hpp>
#include <string_view>

namespace accsh::shell {

class Console {
 public:
  enum class Format { text, json };

  /// Text has colour if standard error is a terminal that can show it, and `NO_COLOR` is unset or empty.
  explicit Console(Format format = Format::text);

  void show(const Message& message) const;
  void show(const Error& error) const;

  /// A mistake in the command line or in a command of the REPL.
  void refuse(std::string_view summary, std::string_view hint = {}) const;

  /// A likely mistake in the command line.
  void warn(std::string_view summary) const;

  /// Text for people, such as that of `--notify` and `--profile`.
  void report(std::string_view text) const;

 private:
  Format format_;
  bool has_colour_;
};

}  // namespace accsh::shell
