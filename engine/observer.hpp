// Hears what the runtime does, and hands it to whoever has asked: `Options::on_event`, `--notify`, `--info`,
// `--profile` and NVIDIA's profilers. The runtime is not given it unless someone has.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <thread>
#include <unordered_map>

#include "engine/tooling.hpp"
#include "runtime/listener.hpp"

namespace accsh::engine {

class Advisor;
class HostTimes;
class Profile;

class Observer final : public runtime::Listener {
 public:
  Observer(const Sources& sources, const Options& options, const Instruments& instruments);
  ~Observer() override;

  [[nodiscard]] bool is_needed() const { return is_needed_; }

  /// Null unless there is to be a profile.
  [[nodiscard]] HostTimes* host_times() const { return host_times_.get(); }

  /// Stands around a run of script code, and leaves the constructs that a fault or `exit` cut short.
  class Run {
   public:
    explicit Run(Observer& observer) : observer_(observer) {
      if (observer.is_needed()) depth_ = observer.begin_run();
    }
    ~Run() {
      if (observer_.is_needed()) observer_.end_run(depth_);
    }
    Run(const Run&) = delete;
    Run& operator=(const Run&) = delete;

   private:
    Observer& observer_;
    std::size_t depth_ = 0;
  };

  void entered(const Construct& construct) override;
  void left() override;
  void held(const Site& kernel) override;
  std::uint64_t issued(const runtime::Activity& activity) override;
  void saved(bool is_upload, const Site& clause, std::uint64_t bytes) override;
  [[nodiscard]] bool wants_times() const override;
  [[nodiscard]] bool allows_batches() const override;
  void finished(std::uint64_t number, Clock::time_point start, Seconds length) override;

  /// The report of `--profile`, of the work that has been waited for; empty unless that was asked for.
  [[nodiscard]] std::string profile() const;

 private:
  struct Visit {
    const Construct* construct;
    Clock::time_point start;
  };
  struct ScriptThread {
    unsigned number = 0;
    std::vector<Visit> visits;  ///< Outermost first.
  };
  struct Pending {
    Event event;
    const Construct* construct;
    bool was_put_off;
    double share = 1;  ///< Of the time of a fused launch.
  };

  /// Gives the number of constructs that the thread is in, to which `end_run` goes back.
  std::size_t begin_run();
  void end_run(std::size_t depth) noexcept;

  ScriptThread& this_thread();
  void leave(ScriptThread& thread);
  [[nodiscard]] bool pauses_host_time(const Construct& construct) const;
  [[nodiscard]] static const Construct* construct_of(const Site& site, const ScriptThread& thread);
  [[nodiscard]] Event event_of(const runtime::Activity& activity, const Site& site,
                               const ScriptThread& thread) const;
  void remark_on_shape(Location where, const Event& launch);

  const Sources& sources_;
  const Options& options_;
  const Instruments& instruments_;
  const bool names_ranges_;
  const bool is_needed_ = !allows_batches() || instruments_.on_activity || instruments_.on_info;
  const Clock::time_point origin_ = Clock::now();
  std::unique_ptr<Profile> profile_;
  std::unique_ptr<Advisor> advisor_;
  std::unique_ptr<HostTimes> host_times_;
  std::thread::id main_thread_;  ///< That of the latest run.

  mutable std::recursive_mutex mutex_;  ///< Recursive, as a callback may ask for the profile.
  std::map<std::thread::id, ScriptThread> threads_;
  /// By file, line and column. Reports know a construct by its address here.
  std::map<std::array<std::uint32_t, 3>, Construct> constructs_;
  std::map<const Site*, const Construct*> savers_;  ///< Of the copies and launches that have been put off.
  std::uint64_t activities_ = 0;
  std::unordered_map<std::uint64_t, std::vector<Pending>> pending_;
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::set<std::string>> shapes_;  ///< By file and line.
};

}  // namespace accsh::engine
