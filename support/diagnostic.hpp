// Errors and warnings: their kinds, how they are raised and how they print.
#pragma once

#include <fmt/core.h>

#include <exception>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "support/source.hpp"

namespace accsh {

// The spellings are part of the contract with users: add to them, never change one.
#define ACCSH_KINDS(X)                \
  X(usage, "usage")                   \
  X(file, "file")                     \
  X(no_device, "no-device")           \
  X(preprocessor, "preprocessor")     \
  X(syntax, "syntax")                 \
  X(undeclared, "undeclared")         \
  X(type, "type")                     \
  X(link, "link")                     \
  X(unsupported, "unsupported")       \
  X(limit, "limit")                   \
  X(directive, "directive")           \
  X(nesting, "nesting")               \
  X(reduction, "reduction")           \
  X(loop_form, "loop-form")           \
  X(no_device_code, "no-device-code") \
  X(inferred, "inferred")             \
  X(precision, "precision")           \
  X(bounds, "bounds")                 \
  X(null, "null")                     \
  X(use_after_free, "use-after-free") \
  X(bad_free, "bad-free")             \
  X(read_only, "read-only")           \
  X(misaligned, "misaligned")         \
  X(bad_call, "bad-call")             \
  X(format, "format")                 \
  X(division, "division")             \
  X(nan, "nan")                       \
  X(stack_overflow, "stack-overflow") \
  X(assertion, "assertion")           \
  X(out_of_memory, "out-of-memory")   \
  X(interrupted, "interrupted")       \
  X(timeout, "timeout")               \
  X(exit, "exit")                     \
  X(not_present, "not-present")       \
  X(partly_present, "partly-present") \
  X(race, "race")                     \
  X(stale_host, "stale-host")         \
  X(stale_device, "stale-device")     \
  X(uninitialized, "uninitialized")   \
  X(missing_wait, "missing-wait")     \
  X(differs, "differs")               \
  X(device, "device")                 \
  X(internal, "internal")

enum class Kind {
#define X(name, spelling) name,
  ACCSH_KINDS(X)
#undef X
};

std::string_view spelling(Kind kind);

enum class Severity { warning, error };

struct Note {
  Location where;  ///< May be no place.
  std::string message;
};

/// A variable of the statement that has faulted.
struct ShownValue {
  std::string name;
  Location declared;
  std::string text;  ///< Empty if the code did not keep its value.
};

struct Diagnostic {
  Severity severity = Severity::error;
  Kind kind = Kind::internal;
  Location where;
  std::string message;
  std::vector<Note> notes;

  // What a back end adds to a fault, and a report turns into notes.
  std::vector<ShownValue> values{};
  std::vector<Site> calls{};  ///< Those that no unwinding passes, innermost first: inlined, or on a GPU.

  template <typename... Args>
  Diagnostic& note(Location place, fmt::format_string<Args...> text, Args&&... args) {
    notes.push_back({place, fmt::format(text, std::forward<Args>(args)...)});
    return *this;
  }
};

/// An error that ends what is under way: the compilation of a construct, or the run.
class Fault : public std::exception {
 public:
  template <typename... Args>
  Fault(Kind kind, Location where, fmt::format_string<Args...> text, Args&&... args)
      : diagnostic{Severity::error, kind, where, fmt::format(text, std::forward<Args>(args)...), {}} {}

  template <typename... Args>
  Fault note(Location place, fmt::format_string<Args...> text, Args&&... args) && {
    diagnostic.note(place, text, std::forward<Args>(args)...);
    return std::move(*this);
  }

  [[nodiscard]] const char* what() const noexcept override { return diagnostic.message.c_str(); }

  Diagnostic diagnostic;
};

/// Collects the findings of a compilation, which goes on after an error where it can.
class Diagnostics {
 public:
  /// Keeps the first of several that say the same at one place.
  void add(Diagnostic diagnostic);

  template <typename... Args>
  void error(Kind kind, Location where, fmt::format_string<Args...> text, Args&&... args) {
    add({Severity::error, kind, where, fmt::format(text, std::forward<Args>(args)...), {}});
  }
  template <typename... Args>
  void warning(Kind kind, Location where, fmt::format_string<Args...> text, Args&&... args) {
    add({Severity::warning, kind, where, fmt::format(text, std::forward<Args>(args)...), {}});
  }

  [[nodiscard]] std::size_t error_count() const { return errors_; }
  [[nodiscard]] const std::vector<Diagnostic>& all() const { return all_; }

 private:
  std::vector<Diagnostic> all_;
  std::size_t errors_ = 0;
};

/// `file:line:col: error: message [kind]`, the source line with a caret, the macros, then the notes.
std::string render(const Diagnostic& diagnostic, const Sources& sources);

/// "; did you mean 'x'?" if one of `known` is close to `name`, else nothing.
std::string did_you_mean(std::string_view name, std::span<const std::string_view> known);

}  // namespace accsh
