// An engine's devices, and what directives do with them: regions, launches and queues.
#pragma once

#include <atomic>
#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/comparison.hpp"
#include "runtime/cuda_driver.hpp"
#include "runtime/data_manager.hpp"
#include "runtime/device.hpp"
#include "runtime/futures/pending_results.hpp"
#include "runtime/gpu/card.hpp"
#include "runtime/gpu/pins.hpp"
#include "runtime/kernel_codes.hpp"
#include "runtime/known_sizes.hpp"
#include "runtime/launch_shape.hpp"
#include "runtime/mirror.hpp"
#include "runtime/overlap.hpp"
#include "runtime/row_balance.hpp"
#include "runtime/runtime.hpp"

namespace accsh::runtime {

/// A device, with the data that is on it and the code that was made for it.
struct Unit {
  ~Unit();
  Unit(Runtime& runtime, Compilers& compilers, std::unique_ptr<Device> made)
      : device(std::move(made)),
        data(runtime.memory(), *device, runtime.options().listener),
        code(runtime, compilers, *device) {}

  /// Makes `later` wait for the work that `earlier` has now, or with none for that of all queues. If `later`
  /// is `queue_sync` the host waits.
  void wait(Queue later, std::optional<Queue> earlier) const;

  /// Events are numbered from 1. Only the latest `Device::most_timers` can be read.
  std::int64_t record_event(Queue queue);
  [[nodiscard]] double elapsed_ms(std::int64_t start, std::int64_t stop, const Site& site) const;

  /// Guards the rest, so that threads drive different devices side by side. No thread waits for a second.
  std::recursive_mutex mutex;
  std::unique_ptr<Device> device;
  DataManager data;
  KernelCodes code;
  KnownSizes sizes;
  RowBalance row_balance;
  PendingResults results;
  std::int64_t last_event = 0;
  std::size_t declarations_seen = 0;  ///< See `Offload::declare`.
};

/// Keeps other threads from a device for as long as it lasts.
class LockedUnit {
 public:
  explicit LockedUnit(Unit& unit) : lock_(unit.mutex), unit_(unit) {}
  Unit* operator->() const { return &unit_; }
  Unit& operator*() const { return unit_; }

 private:
  std::unique_lock<std::recursive_mutex> lock_;
  Unit& unit_;
};

/// No device is opened, and libcuda is not loaded, before something needs it.
class Offload {
 public:
  explicit Offload(Runtime& runtime);
  ~Offload();
  Offload(const Offload&) = delete;
  Offload& operator=(const Offload&) = delete;

  /// What the options and `ACC_DEVICE_TYPE` ask for, which may still be `automatic`. Opens nothing.
  [[nodiscard]] DeviceChoice choice();

  /// The device that regions run on, which is never `automatic`. It is a `no-device` fault if a GPU is
  /// demanded and there is none.
  DeviceChoice resolve();

  /// Whether regions are likely to run on a device with memory of its own. It does not wait for CUDA.
  [[nodiscard]] bool expects_own_memory();

  /// Starts CUDA on another thread, if regions may run on a GPU. That takes longer than most compilations.
  void start_early();

  /// Waits for that thread, which reads the environment, before a library changes it.
  void finish_starting() const {
    if (starting_.valid()) starting_.wait();
  }

  /// Waits for all queued work, and throws the fault of a kernel among it. The engine calls this when a run
  /// ends, and before the host program takes back memory that it has bound.
  void finish();

  /// Drops the code of every kernel, so that it is compiled anew. Waits for queued work.
  void forget_code();

  /// `DataManager::for_each_site`, for every device.
  void for_each_site(const std::function<void(const Site*&)>& visit);

  /// What the devices hold.
  [[nodiscard]] std::vector<PresentData> present_data();

  /// For messages: it passes over a device that another thread is using.
  [[nodiscard]] bool is_device_address(Address address);

  /// Drops the copies of a host allocation, or releases an adopted block. No queued work may use it.
  void forget(Allocation& allocation);

  // Regions. They nest on their thread, and all but `begin` work on the innermost.

  /// Unless `is_on`, the region runs on the host and its clauses do nothing.
  void begin(Thread& thread, bool is_on, Queue queue, bool has_only_kernels = false);
  static void end(Thread& thread);

  /// Ends the region after a fault: nothing is copied, and nothing thrown.
  static void abandon(Thread& thread) noexcept;

  /// See `Thread::catch_up`.
  static void wait_for_regions(Thread& thread);
  static void wait_for_result(Thread& thread, const PendingResult& result);

  /// The unit of the innermost region.
  [[nodiscard]] static LockedUnit region_unit(Thread& thread);

  /// The same, for data that no clause names. The program knows nothing of those copies, so no other thread
  /// may meet them: it keeps the others from the unit until the region ends.
  [[nodiscard]] static LockedUnit reserve_region_unit(Thread& thread);

  /// Of the kernel that the host is running for a GPU.
  [[nodiscard]] Mirror& mirror() { return *mirror_; }

  /// `latest_result` is as for `PendingResults::note_launch`.
  void launch(Thread& thread, const KernelInfo& kernel, LaunchRequest request,
              std::span<const Value> arguments, std::uint64_t latest_result = 0);

  [[nodiscard]] std::uint64_t gpu_launches() const { return gpu_launches_.load(std::memory_order_relaxed); }
  /// See `Device::before_host_access`.
  void before_host_access(const Bounds* allocation) {
    if (is_holding_.load(std::memory_order_relaxed))
      is_holding_ = host_unit()->device->before_host_access(allocation);
  }
  /// Whether nothing that is written overlaps another row or array, as far as the host can tell.
  [[nodiscard]] bool are_apart(const Thread& thread, std::vector<Footprint> footprints);

  /// `enter data` for a `declare` at file scope, which holds on every device: on the thread's at once, and on
  /// each other when it is next used.
  void declare(const Thread& thread, Section section);

  // A thread's current device.

  [[nodiscard]] LockedUnit unit(const Thread& thread);

  /// The same if it has been opened: otherwise there is nothing on it to wait for.
  [[nodiscard]] std::optional<LockedUnit> open_unit(const Thread& thread);

  /// As `Unit::wait`. The second is for queues of the device `number`: if that is another, the host waits.
  void wait(const Thread& thread, Queue later, std::optional<Queue> earlier);
  void wait(const Thread& thread, Queue later, std::optional<Queue> earlier, std::int64_t number,
            const Site& site);

  /// The queue that an argument of `async` or `wait` stands for.
  [[nodiscard]] static Queue queue(const Thread& thread, std::int64_t argument, const Site& site);

  [[nodiscard]] int device_count();
  [[nodiscard]] int device_number(const Thread& thread);

  /// A negative number stands for the one that the run began with.
  void select_device(Thread& thread, std::int64_t number, const Site& site);
  [[nodiscard]] LockedUnit unit(const Thread& thread, std::int64_t number, const Site& site);
  [[nodiscard]] LockedUnit host_unit();

 private:
  struct Absence {
    std::string reason;
    bool is_broken = false;  ///< The machine may well have a GPU, but its driver is of no use.
  };

  [[nodiscard]] std::optional<Absence> find_gpus();
  [[nodiscard]] std::optional<Absence> try_first_gpu();
  Unit& open(int number);
  Unit& host();
  Unit& unit_for_region(const Thread& thread);
  LockedUnit with_declarations(const Thread& thread, Unit& unit);
  void check_number(std::int64_t number, Location where);
  [[nodiscard]] Launch with_grid(Launch launch, const LaunchRequest& request, Device& device) const;
  void launch_mirrored(Thread& thread, Device& gpu, Launch launch, Expectation* of_trial);
  Expectation try_in_order(Thread& thread, Device& device, LaunchRequest request, const Launch& launch);
  std::vector<Unit*> open_units();
  void for_each_open_unit(const std::function<void(Unit&)>& visit);

  Runtime& runtime_;
  Compilers compilers_;
  std::mutex mirror_mutex_;  ///< Held for as long as there is a mirror.
  std::optional<Mirror> mirror_;
  std::recursive_mutex mutex_;  ///< Guards what follows. No unit is locked while it is held.
  std::optional<DeviceChoice> resolved_;
  std::string unusable_gpu_;  ///< Why `automatic` passed over the GPU, until that has been told.
  CudaDriver driver_{};
  std::unique_ptr<gpu::Card> first_card_;  ///< Keeps the context that `automatic` has tried.
  gpu::Pins pins_;
  int first_number_ = 0;
  std::vector<std::unique_ptr<Unit>> units_;  ///< By device number; null until opened.
  std::unique_ptr<Unit> host_;
  std::atomic<Unit*> usual_unit_ = nullptr;  ///< That of `first_number_`, once it has seen all declarations.
  std::vector<Section> declarations_;
  OverlapTests overlap_tests_;
  std::atomic<bool> is_holding_ = false;
  std::atomic<std::uint64_t> gpu_launches_ = 0;       ///< Threads may lose each other's counts.
  std::future<std::unique_ptr<gpu::Card>> starting_;  ///< Keeps the context that it has made.
};

}  // namespace accsh::runtime
