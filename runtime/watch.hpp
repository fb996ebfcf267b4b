// Lets the runtime see the host's next access to an allocation, at no cost to other accesses.
//
// A watched allocation has its `writable_size`, or both its sizes, set to zero. The bounds check of an access
// then fails, and its slow path calls the watcher and goes on. Code that makes no such checks, and other
// threads, run only while nothing is watched.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <vector>

#include "runtime/range_set.hpp"

namespace accsh::runtime {

struct Allocation;
struct Bundle;

/// Compiled code takes the bounds of a variable up to this size for constants, so none is watched.
constexpr std::uint64_t largest_unwatched = 512;

/// Keeps copies of host data on one device. Only `report` throws.
class Watcher {
 public:
  virtual ~Watcher() = default;

  /// Makes the host's bytes current, and notes that they may change if `for_writing`.
  virtual void before_access(Allocation& allocation, AddressRange range, bool for_writing) = 0;

  /// Throws the fault of a kernel or of a copy that `before_access` has waited for.
  virtual void report() = 0;

  /// Ends the watch. The host's bytes are made current, unless the allocation `is_ending`.
  virtual void unwatch(Allocation& allocation, bool is_ending) = 0;

  /// Ends all watches, or those of memory that the host program can see.
  virtual void unwatch_all(bool only_shared) = 0;

  /// Frees the device memory that no mapping uses. Gives whether there was any.
  virtual bool make_room() = 0;
};

/// What a watched allocation has put aside.
struct Watch {
  Watcher* watcher = nullptr;
  std::uint64_t size = 0;
  bool is_writable = false;
  Bundle* bundle = nullptr;
};

/// The watchers of one engine.
class Watches {
 public:
  /// Nothing is watched while one of these lives. Any thread may make one.
  class Pause {
   public:
    explicit Pause(Watches& watches) : watches_(watches) {
      if (watches.pauses_++ == 0) watches.end_all();
    }
    ~Pause() { --watches_.pauses_; }
    Pause(const Pause&) = delete;
    Pause& operator=(const Pause&) = delete;

   private:
    Watches& watches_;
  };

  /// Stands around the calls that a device makes for a kernel in the midst of its work, which can move no
  /// data.
  class DeviceCall {
   public:
    explicit DeviceCall(Watches& watches) : watches_(watches) { ++watches.device_calls_; }
    ~DeviceCall() { --watches_.device_calls_; }
    DeviceCall(const DeviceCall&) = delete;
    DeviceCall& operator=(const DeviceCall&) = delete;

   private:
    Watches& watches_;
  };

  /// On only while all host code has checks that can resume. To turn it off ends all watches.
  void set_on(bool is_on);
  [[nodiscard]] bool is_on() const { return is_enabled() && !is_paused(); }
  [[nodiscard]] bool is_enabled() const { return is_on_; }
  [[nodiscard]] bool is_paused() const { return pauses_.load(std::memory_order_relaxed) != 0; }

  void add(Watcher& watcher);
  void remove(Watcher& watcher);

  /// For watchers. `watch` must last until `end`.
  void begin(Allocation& allocation, Watch& watch, Watcher& watcher);
  void end(Allocation& allocation);

  /// Says which accesses are to reach the watcher.
  static void catch_accesses(Allocation& allocation, bool reads, bool writes);

  /// For a watcher that has begun or ceased to keep something without a watch.
  void note_keeping(bool keeps) { keeps ? ++count_ : --count_; }

  void end_all() { unwatch_all(false); }

  /// Before the host program runs: ends the watches of its own memory, and of what it has been shown.
  void end_shared() {
    if (count_ != 0 && device_calls_ == 0) unwatch_all(true);
  }

  bool make_room();

 private:
  void unwatch_all(bool only_shared);

  std::mutex mutex_;  ///< For `add` and `remove`, which any thread may call during a pause.
  std::vector<Watcher*> watchers_;
  std::size_t count_ = 0;  ///< Of what is kept. While it is not zero, only one thread runs.
  std::atomic<int> pauses_ = 0, device_calls_ = 0;
  bool is_on_ = false;
};

/// For the runtime's own accesses, which no check precedes. It never throws.
void before_host_access(Allocation& allocation, Address start, std::uint64_t bytes, bool for_writing);

/// Ends the watch of an allocation, if it has one.
void unwatch(Allocation& allocation);

}  // namespace accsh::runtime
