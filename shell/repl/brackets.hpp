// Tells, line by line, whether an entry stands inside brackets, a comment or a conditional directive.
#pragma once

#include <string_view>

namespace accsh::shell {

/// It knows nothing of macros, so it only says when an entry is unlikely to be complete.
class Brackets {
 public:
  void add_line(std::string_view line);
  [[nodiscard]] bool are_open() const { return depth_ > 0 || is_in_comment_; }

 private:
  int depth_ = 0;
  bool is_in_comment_ = false;
};

}  // namespace accsh::shell
