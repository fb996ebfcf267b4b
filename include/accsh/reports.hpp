// What an engine tells of a script, as plain values: its diagnostics, and the work that its devices did.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace accsh {

/// A place in a script. Lines and columns count from 1, columns in bytes.
struct Place {
  std::string file;  ///< Empty, with line and column 0, for no place.
  unsigned line = 0;
  unsigned column = 0;
};

/// One diagnostic.
struct Message {
  enum class Level { info, warning, error };

  struct Note {
    Place place;
    std::string summary;
  };

  Level level = Level::error;
  std::string
      kind;  ///< A word that stays the same from release to release, such as "bounds"; none for `info`.
  Place place;
  std::string summary;
  std::vector<Note> notes;
  std::string text;  ///< All of it as the shell prints it, with the source line and a last line ending.
};

/// Something that has taken time.
struct Event {
  enum class What {
    region,  ///< The host's time in a directive or a construct, with all that is inside it.
    launch,
    upload,
    download,
  };

  What what = What::region;
  std::string name;  ///< Of a region, its directive; of a launch, the function; of a transfer, the variable.
  Place place;
  double start = 0;     ///< Seconds since the engine was made.
  double seconds = 0;   ///< On a GPU, by the device's own clock.
  unsigned thread = 0;  ///< The script's thread that began it; they are numbered from 0 as they are met.

  // Of launches and transfers.
  std::string device;  ///< "gpu", "cpu", "interp", or "host" for a region that is not offloaded.
  int device_number = 0;
  std::optional<std::int64_t> queue;  ///< The argument of `async`; none for synchronous work.

  std::array<std::int64_t, 3> gangs{1, 1, 1};  ///< Of a launch: a GPU's grid,
  unsigned workers = 1, lanes = 1;             ///< and its block.
  std::uint64_t bytes = 0;                     ///< Of a transfer.
};

/// Both may be called from any thread, but from one at a time.
using MessageCallback = std::function<void(const Message&)>;
using EventCallback = std::function<void(const Event&)>;

}  // namespace accsh
