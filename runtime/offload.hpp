// An engine's devices, and what directives do with them: regions, launches and queues.
#pragma once

#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/cuda_driver.hpp"
#include "runtime/data_manager.hpp"
#include "runtime/device.hpp"
#include "runtime/gpu/pins.hpp"
#include "runtime/launch_shape.hpp"
#include "runtime/overlap.hpp"
#include "runtime/runtime.hpp"

namespace accsh::runtime {

/// A device, with the data that is on it and the code that was made for it.
struct Unit {
  Unit(Memory& memory, std::unique_ptr<Device> made) : device(std::move(made)), data(memory, *device) {}

  /// Events are numbered from 1. Only the latest `Device::most_timers` can be read.
  std::int64_t record_event(Queue queue);
  [[nodiscard]] double elapsed_ms(std::int64_t start, std::int64_t stop, const Site& site) const;

  std::unique_ptr<Device> device;
  DataManager data;
  std::map<std::pair<const KernelInfo*, KernelVariant>, KernelCode> code;
  std::int64_t last_event = 0;
};

/// Keeps other threads from the devices for as long as it lasts.
class LockedUnit {
 public:
  LockedUnit(std::unique_lock<std::recursive_mutex> lock, Unit& unit) : lock_(std::move(lock)), unit_(unit) {}
  Unit* operator->() const { return &unit_; }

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

  /// Starts CUDA on another thread, if regions may run on a GPU. That takes longer than most compilations.
  void start_early();

  /// Waits for all queued work, and throws the fault of a kernel among it. The engine calls this when a run
  /// ends, and before the host program takes back memory that it has bound.
  void finish();

  /// Drops the code of every kernel, so that it is compiled anew. Waits for queued work.
  void forget_code();

  /// `DataManager::for_each_site`, for every device.
  void for_each_site(const std::function<void(const Site*&)>& visit);

  /// What the devices hold.
  [[nodiscard]] std::vector<PresentData> present_data();

  [[nodiscard]] bool is_device_address(Address address);

  /// Drops the copies of a host allocation, or releases an adopted block. No queued work may use it.
  void forget(Allocation& allocation);

  // Regions. They nest on their thread, and all but `begin` work on the innermost.

  /// Unless `is_on`, the region runs on the host and its clauses do nothing.
  void begin(Thread& thread, bool is_on, Queue queue);
  void end(Thread& thread);

  /// Ends the region after a fault: nothing is copied, and nothing thrown.
  void abandon(Thread& thread) noexcept;

  /// See `Thread::catch_up`.
  void wait_for_regions(Thread& thread);

  /// The unit of the innermost region.
  [[nodiscard]] LockedUnit region_unit(Thread& thread);

  void launch(Thread& thread, const KernelInfo& kernel, const LaunchRequest& request,
              std::span<const Value> arguments);

  /// Whether nothing that is written overlaps another row or array, as far as the host can tell.
  [[nodiscard]] bool are_apart(std::vector<Footprint> footprints);

  // The current device.

  [[nodiscard]] LockedUnit unit();

  /// The same if it has been opened: otherwise there is nothing on it to wait for.
  [[nodiscard]] std::optional<LockedUnit> open_unit();

  /// Makes `later` wait for the work that `earlier` has now. If `later` is `queue_sync` the host waits.
  void wait(Queue later, Queue earlier);
  void wait_all(Queue later);

  /// The queue that an argument of `async` or `wait` stands for.
  [[nodiscard]] Queue queue(std::int64_t argument, const Site& site) const;
  Queue default_queue = 0;

  /// Whether regions run on the host, as after `acc_set_device_type(acc_device_host)`.
  bool prefers_host = false;

  [[nodiscard]] int device_count();
  [[nodiscard]] int device_number();

  /// A negative number stands for the one that the run began with.
  void select_device(int number, const Site& site);
  [[nodiscard]] LockedUnit unit(int number, const Site& site);
  [[nodiscard]] LockedUnit host_unit();

 private:
  [[nodiscard]] std::string find_gpus();
  Unit& open(int number);
  Unit& current();
  Unit& host();
  void check_number(int number, Location where);
  const KernelCode& code_for(Unit& unit, const KernelInfo& kernel, const KernelVariant& variant);
  template <typename Visit>
  void for_each_open_unit(const Visit& visit);

  Runtime& runtime_;
  std::recursive_mutex mutex_;
  std::optional<DeviceChoice> resolved_;
  CudaDriver driver_{};
  gpu::Pins pins_;
  int first_number_ = 0;
  int number_ = 0;
  std::vector<std::unique_ptr<Unit>> units_;  ///< By device number; null until opened.
  std::unique_ptr<Unit> host_;
  OverlapTests overlap_tests_;
  std::future<std::unique_ptr<gpu::Card>> starting_;  ///< Keeps the context that it has made.
};

}  // namespace accsh::runtime
