// `--trace`: a timeline in Chrome's trace format, written as the events come, so a long run takes no memory.
#pragma once

#include <accsh/reports.hpp>
#include <fstream>
#include <map>
#include <string>
#include <utility>

#include "shell/json.hpp"

namespace accsh::shell {

/// Each thread of the script has a track for its directives, and each queue of a device one for its work.
class Trace {
 public:
  /// Throws `UsageError` if the file cannot be written, or holds something other than a trace.
  explicit Trace(std::string path);

  void add(Event event);

  /// Completes the file. Throws `UsageError` if some of it could not be written.
  void close();

 private:
  struct Row {
    Track track;
    double end = 0;  ///< Of its latest event.
  };

  Row& row_of(const Event& event);
  void write(const std::string& entry);
  void check() const;

  std::string path_;
  std::ofstream file_;
  bool has_entries_ = false;
  std::map<std::string, int> groups_;
  std::map<std::pair<int, std::string>, Row> rows_;  ///< By group and name.
};

}  // namespace accsh::shell
