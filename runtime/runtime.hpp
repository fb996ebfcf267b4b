// The run-time state of one engine.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <set>
#include <span>
#include <string>
#include <string_view>

#include "runtime/code.hpp"
#include "runtime/memory.hpp"
#include "runtime/thread.hpp"
#include "support/native_thread.hpp"

namespace accsh::runtime {

class Alarm;
class Fuser;
class Listener;
class Offload;
struct CudaDriver;

enum class DeviceChoice : std::uint8_t { automatic, interp, cpu, gpu };

/// Zero stands for no limit.
struct Limits {
  bool is_interruptible = false;  ///< Code polls the alarm, which a limit on time needs too.
  std::chrono::nanoseconds time{0};
  std::uint64_t memory = 0;
  std::uint64_t device_memory = 0;  ///< For each device that has memory of its own.
};

struct RuntimeOptions {
  DeviceChoice device = DeviceChoice::automatic;  ///< `ACC_DEVICE_TYPE` settles `automatic`, if it is set.
  unsigned threads = 0;                           ///< Of the `cpu` device. 0: as many as the process may use.
  std::function<void(std::string_view)> output;   ///< Takes the script's standard output. Empty: `stdout`.
  const CudaDriver* cuda = nullptr;               ///< Stands in for libcuda, and must outlive the runtime.
  Listener* listener = nullptr;  ///< Hears of launches and transfers, and must outlive the runtime.
  Limits limits;
  std::function<void(const Diagnostic&)> warn;
};

/// Thrown by `exit`. It unwinds as a fault does.
struct ScriptExit {
  int status = 0;
};

/// Destroy every `Thread` before it.
class Runtime {
 public:
  explicit Runtime(RuntimeOptions options = {});
  ~Runtime();
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;

  [[nodiscard]] const RuntimeOptions& options() const { return options_; }
  [[nodiscard]] Memory& memory() { return memory_; }
  [[nodiscard]] Alarm& alarm() { return *alarm_; }
  [[nodiscard]] Offload& offload() { return *offload_; }

  /// Closes the devices, which must be idle and hold no data, and makes `offload` anew. If the new device is
  /// missing, that is a fault, and the choice stays as it was.
  void change_device(DeviceChoice device);

  /// To be called as the engine starts a thread, or a driver that has threads. A forked child has none of
  /// them, and would wait for them for ever.
  void note_threads() { threads_generation_ = process_generation(); }
  [[nodiscard]] bool has_lost_threads() const {
    const std::uint64_t generation = threads_generation_.load(std::memory_order_relaxed);
    return generation != 0 && generation != process_generation();
  }

  /// Tells the user that only `started` of `wanted` threads could be had.
  void warn_of_refused_threads(std::size_t started, std::size_t wanted, Location where) const;

  /// Hands text to `RuntimeOptions::output`, which must be set, and gives its length. Any thread may.
  std::size_t write_output(std::string_view text);

  /// The cell that holds a global's address and bounds. It never moves, and is `null_pointer` until defined.
  [[nodiscard]] Pointer& global(std::uint32_t index);

  /// Makes a global's object, and ends the one that it had: so too when a `Declare` gives its size.
  /// `image` is its first bytes. A size that cannot be had is a fault at `variable`.
  Pointer define_global(std::uint32_t index, std::uint64_t size, std::uint64_t align, const Site* variable,
                        std::span<const std::byte> image = {}, bool is_read_only = false);

  /// Ends a global's object and its copies on devices. The host program's own memory is left to it.
  void end_global(std::uint32_t index);

  /// A site that lasts as long as the text that it lies in, to name a variable in messages.
  const Site* site(Location where, std::string name);

  /// Drops the sites of all other texts.
  void keep_sites(const std::function<bool(std::uint32_t file)>& is_needed);

  // The engine sets these before any code runs.
  Functions* functions = nullptr;
  KernelProvider* kernels = nullptr;
  Fuser* fuser = nullptr;  ///< Without one, no launch is held back.

  std::unique_ptr<Attachment> library;  ///< The built-in library's state.

  std::atomic<int> script_threads = 0;  ///< Those of `pthread_create` that are running.

 private:
  struct SiteOrder {
    bool operator()(const Site& a, const Site& b) const;
  };

  RuntimeOptions options_;
  Memory memory_;
  std::deque<Pointer> globals_;
  std::set<Site, SiteOrder> sites_;
  std::atomic<std::uint64_t> threads_generation_ = 0;
  std::mutex tables_mutex_;
  std::mutex output_mutex_;
  std::unique_ptr<Alarm> alarm_;
  std::unique_ptr<Offload> offload_;
};

}  // namespace accsh::runtime
