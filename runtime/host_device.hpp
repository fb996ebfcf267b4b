// The devices that are made of the host's cores: `cpu`, `interp`, and the host itself.
#pragma once

#include <chrono>
#include <memory>
#include <mutex>
#include <vector>

#include "runtime/device.hpp"
#include "runtime/gang_pool.hpp"
#include "runtime/gpu/copier.hpp"

namespace accsh::runtime {

/// Does all work at once, whatever its queue. Several threads may launch at the same time.
class HostDevice final : public Device {
 public:
  /// Compiled gangs run on a pool of threads, interpreted ones in order. With `Side::device` the memory is
  /// separate, so that a missing `update` shows as it would on a GPU.
  HostDevice(Runtime& runtime, Processor processor, Side side, std::uint8_t number = 0);
  ~HostDevice() override;

  [[nodiscard]] Processor processor() const override { return processor_; }
  [[nodiscard]] bool shares_memory() const override { return side_ == Side::host; }
  [[nodiscard]] DeviceProperties properties() const override;

  [[nodiscard]] bool allocate(std::span<BlockRequest> requests, bool is_zeroed, const Site& site) override;
  void release(Allocation& block) override;
  void set_bounds(Allocation& block, Address base, std::uint64_t size) override;
  void shelve(Allocation& block) override;
  void unshelve(Allocation& block, Address base, std::uint64_t size, const Site& site) override;
  [[nodiscard]] Allocation* find(Address address) override;
  void note_pointer(Pointer pointer) override;
  void transfer(Direction direction, std::span<const Piece> pieces, Queue queue, const Site& site) override;
  void copy(Address to, Address from, std::uint64_t bytes, Queue queue) override;
  void clear(Address start, std::uint64_t bytes) override;

  std::uint64_t resident_gangs(const KernelInfo& kernel, const KernelVariant& variant,
                               const KernelCode& code) override;
  void launch(Thread& caller, const Launch& launch) override;

  // Only a monitor cares for the order of queues.
  void wait(Queue queue) override { order(queue_sync, queue); }
  void wait_all() override { order_after_all(queue_sync); }
  void order(Queue later, Queue earlier) override;
  void order_after_all(Queue later) override;
  [[nodiscard]] bool is_done(Queue queue) override;
  [[nodiscard]] bool is_all_done() override;

  void record_time(std::size_t timer, Queue queue) override;
  [[nodiscard]] double elapsed_ms(std::size_t start, std::size_t stop) override;

 private:
  using Clock = std::chrono::steady_clock;

  /// Of an activity that the listener has heard of.
  struct Timing {
    std::uint64_t number = 0;
    Clock::time_point start;
  };

  [[nodiscard]] std::string_view name() const { return processor_ == Processor::cpu ? "cpu" : "interp"; }
  [[nodiscard]] unsigned threads() const;
  [[nodiscard]] Monitor* monitor() const;
  [[nodiscard]] MonitoredWork monitored(Queue queue) const;
  void move(Address to, Side to_side, Address from, Side from_side, std::uint64_t bytes, const Site* clause);
  Allocation& take_scratch(std::uint64_t bytes, const Site& site);
  void keep_scratch(std::span<Allocation* const> blocks);
  void run(Thread& caller, const GangJob& job);
  void run_apart(Thread& caller, const GangJob& job);
  [[nodiscard]] Timing announce(Activity activity) const;
  void conclude(const Timing& timing) const;

  Runtime& runtime_;
  Processor processor_;
  Side side_;
  std::uint8_t number_;
  Listener* listener_;
  std::uint64_t used_bytes_ = 0;
  std::vector<Clock::time_point> timers_;

  std::mutex mutex_;  ///< Guards `spare_scratch_`.
  std::vector<Allocation*> spare_scratch_;
  gpu::Copier copier_{runtime_};
  std::once_flag pool_started_;
  std::unique_ptr<GangPool> pool_;
  std::mutex device_thread_mutex_;
  std::unique_ptr<Thread> device_thread_;
};

}  // namespace accsh::runtime
