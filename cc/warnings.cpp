#include "cc/warnings.hpp"

#include <fmt/core.h>

#include "shell/command_line.hpp"

namespace accsh::cc {

void Warnings::show(const Message& message) {
  const bool is_warning = message.level == Message::Level::warning;
  if (is_warning && command_.is_quiet) return;
  console_.show(message);
  const auto own = command_.fatal_kinds.find(message.kind);
  const bool is_fatal = own != command_.fatal_kinds.end() ? own->second : command_.are_warnings_fatal;
  if (is_warning && is_fatal && fatal_kind_.empty()) fatal_kind_ = message.kind;
}

void Warnings::conclude() const {
  if (fatal_kind_.empty()) return;
  throw shell::UsageError(
      fmt::format("'-Werror' makes an error of a warning; mend it, or add '-Wno-error={}'", fatal_kind_));
}

}  // namespace accsh::cc
