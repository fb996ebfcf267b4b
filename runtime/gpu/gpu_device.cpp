#include "runtime/gpu/gpu_device.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "runtime/gpu/ferry.hpp"
#include "runtime/gpu/launcher.hpp"
#include "runtime/gpu/result_slots.hpp"
#include "runtime/runtime.hpp"

namespace accsh::runtime {
namespace gpu {
namespace {

DeviceProperties describe(const Card& card, std::uint64_t limit) {
  const Current current(card);
  std::array<char, 256> name{};
  int version = 0;
  std::size_t free = 0, total = 0;
  card.check(card.driver.device_name(name.data(), name.size() - 1, card.device()), "describe itself");
  card.check(card.driver.version(&version), "describe itself");
  card.check(card.driver.memory_info(&free, &total), "describe its memory");
  return {.name = name.data(),
          .vendor = "NVIDIA",
          .driver = fmt::format("CUDA {}.{}", version / 1000, version % 1000 / 10),
          .memory = limit != 0 ? std::min(total, limit) : total,
          .free_memory = limit != 0 ? std::min(free, limit) : free,
          .architecture = card.architecture()};
}

/// Each way in that may reach the driver makes the context current, and hands the work to one of the parts.
class GpuDevice final : public Device {
 public:
  GpuDevice(Runtime& runtime, const CudaDriver& driver, Pins& pins, int ordinal)
      : card_(driver, ordinal),
        properties_(describe(card_, runtime.options().limits.device_memory)),
        multiprocessors_(card_.attribute(cuda::multiprocessor_count)),
        has_tensor_cores_(card_.architecture() >= oldest_with_tensor_cores),
        copier_(runtime),
        streams_(card_, copier_, runtime.memory(), runtime.options().listener),
        pool_(card_, streams_, properties_.memory),
        blocks_(card_, streams_, pool_, runtime.options().limits.device_memory),
        mover_(card_, runtime.memory(), pins, copier_, streams_),
        ferry_(card_, runtime.memory(), pins, streams_, pool_, mover_),
        modules_(card_, pool_, properties_.memory),
        launcher_(runtime, card_, streams_, pool_, blocks_, mover_, modules_) {
    streams_.on_settled = [this](Stream& stream) { launcher_.collect(stream); };
    pool_.on_shortage = [this, &runtime] {
      const Location where = card_.where;
      runtime.memory().watches.make_room();
      card_.where = where;
      blocks_.discard_all();
    };
    streams_.on_idle = [this] {
      blocks_.recycle();
      pool_.recycle();
    };
  }

  ~GpuDevice() override {
    // The parts free what running work may use.
    const Current current(card_);
    for (const Stream& stream : streams_.all()) {
      if (stream.is_busy) card_.driver.wait_stream(stream.handle);
    }
    streams_.forget_graphs();
    for (const cuda::Event timer : timers_) {
      if (timer != nullptr) card_.driver.destroy_event(timer);
    }
  }

  [[nodiscard]] Processor processor() const override { return Processor::gpu; }
  [[nodiscard]] bool shares_memory() const override { return false; }

  [[nodiscard]] DeviceProperties properties() const override {
    DeviceProperties now = properties_;
    now.free_memory -= std::min(now.free_memory, blocks_.used_bytes());
    return now;
  }

  [[nodiscard]] bool allocate(std::span<BlockRequest> requests, bool is_zeroed, const Site& site) override {
    bool has_room = false;
    attempt(at(site), [&] {
      has_room = blocks_.allocate(requests, is_zeroed, &site);
      if (has_room) return;
      // The program's data comes before what earlier kernels have left.
      streams_.settle_all();
      const bool had_scratch = launcher_.release_scratch();
      if (modules_.release_stacks() || had_scratch) has_room = blocks_.allocate(requests, is_zeroed, &site);
    });
    return has_room;
  }

  [[nodiscard]] Allocation* adopt(Address start, std::uint64_t bytes) override {
    // An access to anything else would end CUDA for the whole process.
    const Current current(card_);
    for (const Address end : {start, start + bytes - 1}) {
      cuda::DevicePointer seen = 0;
      const cuda::Result result = card_.driver.pointer_attribute(&seen, cuda::pointer_on_device, end);
      if (result != cuda::success || seen != end) return nullptr;
    }
    return blocks_.adopt(start, bytes);
  }

  void release(Allocation& block) override { blocks_.release(block); }
  void set_bounds(Allocation& block, Address base, std::uint64_t size) override {
    blocks_.set_bounds(block, base, size);
  }
  void shelve(Allocation& block) override { blocks_.shelve(block); }
  void unshelve(Allocation& block, Address base, std::uint64_t size, const Site& site) override {
    blocks_.unshelve(block, base, size, site);
  }
  [[nodiscard]] bool can_set_aside() const override { return true; }
  [[nodiscard]] std::uint64_t set_aside(const Convoy& convoy) override { return blocks_.set_aside(convoy); }

  [[nodiscard]] bool take_back(std::uint64_t ticket, bool is_zeroed, Queue queue, const Site& site) override {
    const Extent extent = blocks_.take_back(ticket, site);
    at(site);
    if (extent.address != 0 && is_zeroed) clear(extent, queue);
    return extent.address != 0;
  }

  void discard(std::uint64_t ticket) override { blocks_.discard(ticket); }
  [[nodiscard]] Allocation* find(Address address) override { return blocks_.find(address); }
  void note_pointer(Pointer pointer) override { blocks_.note_pointer(pointer); }

  void transfer(Direction direction, std::span<const Piece> pieces, Queue queue, const Site& site) override {
    carry(direction, pieces, queue, site,
          [&](Stream& stream) { mover_.transfer(direction, pieces, stream, queue != queue_sync); });
  }

  void transfer_all(Direction direction, const Convoy& convoy, Queue queue, const Site& site) override {
    bool is_ferried = false;
    attempt(at(site), [&] { is_ferried = ferry_.accepts(convoy); });
    if (!is_ferried) return transfer(direction, convoy.pieces, queue, site);
    carry(direction, convoy.pieces, queue, site,
          [&](Stream& stream) { ferry_.carry(direction, convoy, stream, queue != queue_sync); });
  }

  void copy(Address to, Address from, std::uint64_t bytes, Queue queue) override {
    const Current current(card_);
    card_.check(card_.driver.copy(to, from, bytes, streams_.enter(queue).use()), "copy within its memory");
  }

  void clear(Address start, std::uint64_t bytes) override { clear({start, bytes}, queue_sync); }

  void pin(Allocation& allocation) override {
    const Current current(card_);
    mover_.pin(allocation);
  }

  [[nodiscard]] const Allocation* borrow_slot() override { return slots_.borrow(); }
  void give_back_slot(const Allocation& slot) override { slots_.give_back(slot); }
  [[nodiscard]] const Allocation* echo_of(const Bounds& slot) const override { return slots_.echo_of(slot); }

  void wait_for_slots(const std::function<bool()>& has_arrived) override {
    const Current current(card_);
    streams_.await(streams_.of(queue_sync), has_arrived);
    report();
  }

  [[nodiscard]] std::uint64_t multiprocessors() const override { return multiprocessors_; }
  [[nodiscard]] bool has_tensor_cores() const override { return has_tensor_cores_; }

  [[nodiscard]] std::uint64_t scratch_limit() const override { return properties_.memory / 16; }

  std::uint64_t resident_gangs(const KernelInfo& kernel, const KernelVariant& variant,
                               const KernelCode& code) override {
    at(kernel.site);
    return modules_.load(code, variant).resident_gangs;
  }

  void preload(const KernelCode& code) override { modules_.preload(code); }

  void launch(Thread& /*caller*/, const Launch& launch) override {
    if (is_halted_) report();
    const Current current(at(launch.kernel.site));
    launcher_.launch(launch);
  }

  [[nodiscard]] std::uint64_t read_ticket(Queue queue) override {
    const Current current(card_);
    return launcher_.read_ticket(queue);
  }

  void reset_tickets(Queue queue) noexcept override { launcher_.reset_tickets(queue); }

  void forget_code() override {
    const Current current(card_);
    streams_.settle_all();
    streams_.forget_graphs();
    modules_.unload();
  }

  void wait(Queue queue) override {
    if (Stream& stream = streams_.of(queue); stream.is_busy) {
      const Current current(card_);
      streams_.settle(stream);
    }
    report();
  }

  void wait_all() override {
    streams_.follow_native_work();
    if (!streams_.is_idle()) {
      const Current current(card_);
      streams_.settle_all();
    }
    report();
  }

  void wait_for_async_queues() override {
    if (streams_.has_async_work()) wait_all();
  }

  [[nodiscard]] bool is_writing_host() const override { return streams_.has_writers(); }

  [[nodiscard]] bool settle() override {
    attempt(card_, [&] { streams_.settle(streams_.of(queue_sync)); });
    return !is_halted_;
  }

  [[nodiscard]] std::uint64_t failures() const override { return card_.failures() + halts_; }

  [[nodiscard]] bool leave_running() override {
    const Stream& stream = streams_.of(queue_sync);
    if (!stream.completions.empty() || launcher_.may_have_calls(stream)) {
      wait(queue_sync);
    } else {
      report();
    }
    return stream.is_busy;
  }

  void order(Queue later, Queue earlier) override {
    if (later == queue_sync) {
      wait(earlier);
    } else {
      const Current current(card_);
      order(streams_.enter(later), streams_.of(earlier));
    }
  }

  void order_after_all(Queue later) override {
    if (later == queue_sync) {
      wait_all();
      return;
    }
    const Current current(card_);
    Stream& waiting = streams_.enter(later);
    for (Stream& stream : streams_.all()) order(waiting, stream);
  }

  [[nodiscard]] bool is_done(Queue queue) override {
    const Current current(card_);
    const bool is_done = streams_.try_settle(streams_.of(queue));
    report();
    return is_done;
  }

  [[nodiscard]] bool is_all_done() override {
    const Current current(card_);
    bool is_done = true;
    for (Stream& stream : streams_.all()) is_done &= streams_.try_settle(stream);
    report();
    return is_done;
  }

  void record_time(std::size_t timer, Queue queue) override {
    const Current current(card_);
    if (timer >= timers_.size()) timers_.resize(timer + 1);
    cuda::Event& event = timers_[timer];
    if (event == nullptr) card_.check(card_.driver.create_event(&event, 0), "make an event");
    card_.check(card_.driver.record_event(event, streams_.enter(queue).use()), "record an event");
  }

  [[nodiscard]] double elapsed_ms(std::size_t start, std::size_t stop) override {
    const Current current(card_);
    for (const std::size_t timer : {start, stop}) {
      card_.check(card_.driver.wait_event(timers_[timer]), "wait for an event");
    }
    float milliseconds = 0;
    card_.check(card_.driver.elapsed_ms(&milliseconds, timers_[start], timers_[stop]), "time two events");
    // The program has now seen that work end, so what it copied back must be there.
    for (Stream& stream : streams_.all()) std::ignore = streams_.try_settle(stream);
    report();
    return milliseconds;
  }

  [[nodiscard]] void* lend_stream(Queue queue) override {
    if (queue == queue_sync) return nullptr;
    const Current current(card_);
    Stream& stream = streams_.enter(queue);
    stream.is_lent = true;
    return stream.handle;
  }

  // CUDA's runtime, and so cuBLAS and its like, work in whichever context is current.
  void begin_native() override {
    wait(queue_sync);
    card_.check(card_.driver.push_context(card_.context()), "be handed to a native library");
  }

  void end_native() noexcept override {
    cuda::Context popped = nullptr;
    card_.driver.pop_context(&popped);
    streams_.note_native_work();
  }

 private:
  Card& at(const Site& site) {
    card_.where = site.where;
    return card_;
  }

  /// The data manager calls in the midst of its own bookkeeping, so a failure of the driver waits for the
  /// next report, as a kernel's fault does. Until then nothing moves or runs, and the host's data is safe.
  template <typename Work>
  void attempt(const Card& card, const Work& work) {
    if (is_halted_) return;
    const Current current(card);
    const std::uint64_t failures = card.failures();
    try {
      work();
    } catch (const Fault&) {
      if (card.failures() == failures) throw;
      streams_.keep_failure(std::current_exception());
      is_halted_ = true;
    }
  }

  void clear(Extent extent, Queue queue) {
    attempt(card_, [&] {
      card_.check(card_.driver.fill(extent.address, 0, extent.bytes, streams_.enter(queue).use()),
                  "clear memory");
    });
  }

  template <typename Move>
  void carry(Direction direction, std::span<const Piece> pieces, Queue queue, const Site& site,
             const Move& move) {
    attempt(at(site), [&] {
      Stream& stream = streams_.enter(queue);
      const Activity activity = transfer_activity(direction, pieces, queue, site, "gpu");
      const std::optional<Timing> timing = streams_.begin_activity(stream, activity);
      move(stream);
      streams_.end_activity(stream, timing);
    });
  }

  void order(Stream& later, Stream& earlier) {
    // Output is collected stream by stream, so it stays in order only if the host waits here.
    if (&later != &earlier && launcher_.may_have_calls(earlier)) streams_.settle(earlier);
    streams_.order(later, earlier);
  }

  /// Throws the first fault of a kernel on any queue, since the one that was waited for may have followed it.
  void report() {
    for (Stream& stream : streams_.all()) {
      if (!stream.is_busy || !launcher_.has_faulted(stream)) continue;
      const Current current(card_);
      streams_.settle(stream);
    }
    if (std::exchange(is_halted_, false)) ++halts_;
    streams_.raise_failure();
  }

  Card card_;
  DeviceProperties properties_;
  std::uint64_t multiprocessors_;
  bool has_tensor_cores_;
  Copier copier_;
  Streams streams_;
  Pool pool_;
  Blocks blocks_;
  Mover mover_;
  Ferry ferry_;
  Modules modules_;
  Launcher launcher_;
  ResultSlots slots_{card_, pool_};
  std::vector<cuda::Event> timers_;
  bool is_halted_ = false;
  std::uint64_t halts_ = 0;  ///< Those that have ended.
};

}  // namespace
}  // namespace gpu

std::unique_ptr<Device> open_gpu(Runtime& runtime, const CudaDriver& driver, gpu::Pins& pins, int ordinal) {
  return std::make_unique<gpu::GpuDevice>(runtime, driver, pins, ordinal);
}

}  // namespace accsh::runtime
