// The JSON that the shell writes. A byte that is no part of valid UTF-8 becomes U+FFFD.
#pragma once

#include <accsh/reports.hpp>
#include <string>
#include <string_view>

namespace accsh::shell {

/// A line of `--diagnostics json`, with its ending.
std::string to_json(const Message& message);

/// Where a viewer of Chrome's trace format draws an event.
struct Track {
  int group = 0;  ///< A process, in the format's words;
  int row = 0;    ///< and a thread.
};

// Entries of such a trace.
std::string trace_slice(const Event& event, Track track);
std::string trace_group_name(int group, std::string_view name);
std::string trace_row_name(Track track, std::string_view name);

}  // namespace accsh::shell
