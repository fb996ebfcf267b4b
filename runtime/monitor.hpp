// What the runtime and the library tell `--check` of all that script code does not do itself.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "runtime/value.hpp"

namespace accsh::runtime {

class Device;
struct Allocation;
struct Mapping;

/// `Memory::monitor` is null in an ordinary run. A call comes before the bytes change, and never throws.
class Monitor {
 public:
  /// What the library does with bytes that it reads: to pass them on, they need not have been set.
  enum class Reading : std::uint8_t { passes_on, uses };

  virtual ~Monitor() = default;

  /// Not for every local variable: a thread reuses those on its own.
  virtual void allocated(const Allocation& allocation) = 0;
  virtual void released(const Allocation& allocation) = 0;

  /// A block gets other bounds. What it keeps stays at its address.
  virtual void resized(const Allocation& block, Address base, std::uint64_t size) = 0;

  virtual void mapped(const Mapping& mapping) = 0;
  virtual void unmapped(const Mapping& mapping) = 0;

  /// Around a launch, or the copies of one transfer.
  virtual void begin_work(const Device& device, std::int64_t queue) = 0;
  virtual void end_work() = 0;

  /// `later` waits for the work of `earlier`, or else of all queues. `queue_sync` stands for the host.
  virtual void ordered(const Device& device, std::int64_t later, std::optional<std::int64_t> earlier) = 0;

  /// The runtime's own bytes have no bounds. `clause` is null for a copy that stays on one side.
  virtual void copied(Pointer to, Pointer from, std::uint64_t bytes, const Site* clause) = 0;

  virtual void read(Pointer from, std::uint64_t bytes, Reading reading, const Site& call) = 0;
  virtual void written(Pointer to, std::uint64_t bytes, const Site& call) = 0;

  /// A nonblocking call of MPI begins. What `lent` then names is in use until `end_request` gets the number.
  virtual std::int64_t begin_request() = 0;
  virtual void lent(std::int64_t request, Pointer start, std::uint64_t bytes, bool is_written,
                    const Site& call) = 0;
  virtual void end_request(std::int64_t request) = 0;

  // The threads of `pthread_create`, by their ids.
  virtual void starts_thread(std::uint64_t id) = 0;
  virtual void run_started(std::uint64_t id, const std::function<void()>& life) = 0;
  /// With 0, only tells that no thread is left.
  virtual void joined(std::uint64_t id) = 0;
  /// Runs something that sleeps until another thread acts, and that tells the monitor nothing.
  virtual void await_others(const std::function<void()>& sleep) = 0;

  /// Runs one thread's share of an OpenMP `parallel` region.
  virtual void run_member(Thread& thread, const std::function<void()>& share) = 0;
};

/// Tells a monitor, if there is one, of work that lasts as long as this.
class MonitoredWork {
 public:
  MonitoredWork(Monitor* monitor, const Device& device, std::int64_t queue) : monitor_(monitor) {
    if (monitor_ != nullptr) monitor_->begin_work(device, queue);
  }
  ~MonitoredWork() {
    if (monitor_ != nullptr) monitor_->end_work();
  }
  MonitoredWork(const MonitoredWork&) = delete;
  MonitoredWork& operator=(const MonitoredWork&) = delete;

 private:
  Monitor* monitor_;
};

}  // namespace accsh::runtime
