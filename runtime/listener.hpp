// What the runtime tells an observer about directives, launches and transfers.
#pragma once

#include <chrono>
#include <cstdint>
#include <span>
#include <string_view>

#include "support/construct.hpp"
#include "support/offload.hpp"

namespace accsh::runtime {

struct Launch;
struct Piece;

/// One launch or transfer. What it points to lasts only while it is being issued.
struct Activity {
  enum class What : std::uint8_t { launch, upload, download };

  What what = What::launch;
  const Site* site = nullptr;  ///< Of a launch its directive and function; of a transfer its variable.
  std::string_view device;     ///< "interp", "cpu", "gpu", or "host" for a region that is not offloaded.
  int device_number = 0;
  std::int64_t queue = queue_sync;
  const Launch* launch = nullptr;
  std::span<const Piece> pieces;
};

/// Any thread may call it.
class Listener {
 public:
  using Clock = std::chrono::steady_clock;
  using Seconds = std::chrono::duration<double>;

  virtual ~Listener() = default;

  /// They nest on their thread.
  virtual void entered(const Construct& construct) = 0;
  virtual void left() = 0;

  /// The innermost construct has launched this kernel, which may be issued after it has been left.
  virtual void held(const Site& kernel) = 0;
  /// Gives the number by which `finished` will name the activity.
  virtual std::uint64_t issued(const Activity& activity) = 0;

  /// A clause of the innermost construct has skipped a copy in, or put off a copy out.
  virtual void saved(bool is_upload, const Site& clause, std::uint64_t bytes) = 0;

  /// Timing costs a GPU two events for each activity, so it is done only on request.
  [[nodiscard]] virtual bool wants_times() const = 0;

  /// Whether launches may be held back and replayed as a graph, which hides when each one runs.
  [[nodiscard]] virtual bool allows_batches() const = 0;

  /// Comes by the time that the activity's queue has been waited for.
  virtual void finished(std::uint64_t number, Clock::time_point start, Seconds length) = 0;
};

}  // namespace accsh::runtime
