// Shows the messages of one compilation or link, as `-w` and `-Werror` ask.
#pragma once

#include <accsh/accsh.hpp>

#include "cc/command.hpp"
#include "shell/console.hpp"

namespace accsh::cc {

class Warnings {
 public:
  Warnings(const Command& command, const shell::Console& console) : command_(command), console_(console) {}

  void show(const Message& message);

  /// Throws `shell::UsageError` if one that it has shown counts as an error.
  void conclude() const;

 private:
  const Command& command_;
  const shell::Console& console_;
  std::string fatal_kind_;  ///< Of the first such one.
};

}  // namespace accsh::cc
