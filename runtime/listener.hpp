// What the runtime tells an observer about launches and transfers, and the observers that accsh has.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <tuple>

#include "support/offload.hpp"

namespace accsh::runtime {

/// One launch or transfer.
struct Activity {
  enum class What : std::uint8_t { launch, upload, download };

  What what = What::launch;
  const Site* site = nullptr;  ///< Of a launch its directive and function; of a transfer its variable.
  std::string_view device;     ///< "interp", "cpu", "gpu", or "host" for a region that is not offloaded.
  std::int64_t queue = queue_sync;
  std::array<std::int64_t, 3> grid{1, 1, 1};
  std::uint32_t workers = 1, lanes = 1;
  std::uint64_t bytes = 0;
};

class Listener {
 public:
  virtual ~Listener() = default;

  virtual void issued(const Activity& activity) = 0;

  /// Timing costs a GPU two events for each activity, so it is done only on request.
  [[nodiscard]] virtual bool wants_times() const = 0;

  /// Comes by the time that the activity's queue has been waited for.
  virtual void finished(const Activity& activity, double seconds) = 0;
};

/// `--notify` and `--profile`.
class Reporter final : public Listener {
 public:
  /// `notify`, unless it is empty, takes a line for each activity, with its line ending.
  Reporter(const Sources& sources, std::function<void(std::string_view)> notify, bool profiles)
      : sources_(sources), notify_(std::move(notify)), profiles_(profiles) {}

  void issued(const Activity& activity) override;
  [[nodiscard]] bool wants_times() const override { return profiles_; }
  void finished(const Activity& activity, double seconds) override;

  /// Launches, bytes and times, directive by directive. Call `Offload::finish` first.
  [[nodiscard]] std::string profile() const;

 private:
  struct Total {
    std::uint64_t count = 0, bytes = 0;
    double seconds = 0, longest = 0;
    Activity last;
  };
  struct Line {
    Location where;
    std::string function;
    std::array<Total, 3> totals;  ///< By `Activity::What`.
  };

  [[nodiscard]] std::string place(Location where) const;

  const Sources& sources_;
  std::function<void(std::string_view)> notify_;
  bool profiles_;
  std::map<std::tuple<std::uint32_t, std::uint32_t>, Line> lines_;  ///< By file and line.
};

}  // namespace accsh::runtime
