#include "runtime/holding_device.hpp"

#include <algorithm>
#include <exception>
#include <utility>

#include "runtime/fusion/window.hpp"
#include "runtime/listener.hpp"
#include "runtime/runtime.hpp"
#include "runtime/waiting_launches.hpp"
#include "support/diagnostic.hpp"

namespace accsh::runtime {
namespace {

constexpr std::size_t most_overtaking_pieces = 16;

class HoldingDevice final : public Device {
 public:
  HoldingDevice(Runtime& runtime, std::unique_ptr<Device> inner)
      : runtime_(runtime),
        inner_(std::move(inner)),
        window_(std::make_unique<LaunchWindow>(runtime, *inner_)) {}

  bool before_host_access(const Bounds* allocation) override {
    if (allocation == nullptr || window_->uses(*allocation)) finish_and_report();
    return allocation != nullptr;
  }

  void launch(Thread& caller, const Launch& launch) override {
    // Several threads may be here at once, but only while nothing is held.
    if (shares_memory_ && !launch.may_wait) return inner_->launch(caller, launch);
    report();
    if (!waiting_.empty() && launch.needs_much_memory()) waiting_.issue_all();
    waiting_.empty() ? window_->launch(caller, launch) : launch_later(caller, launch, {});
  }

  void launch_later(Thread& caller, const Launch& early, const LateCode& code) override {
    report();
    if (Listener* listener = runtime_.options().listener) listener->held(early.kernel.site);
    waiting_.add(caller, early, code);
  }

  void wait_for_slots(const std::function<bool()>& has_arrived) override {
    report();
    waiting_.issue_all();
    window_->issue_for_results();
    inner_->wait_for_slots(has_arrived);
  }

  [[nodiscard]] bool leave_running() override {
    report();
    return inner_->leave_running() || (!shares_memory_ && (!waiting_.empty() || !window_->is_idle()));
  }

  void wait_for_async_queues() override {
    if (waiting_.has_async() || window_->queue() != queue_sync) finish_and_report();
    inner_->wait_for_async_queues();
  }

  [[nodiscard]] bool settle() override { return finish() && inner_->settle(); }
  [[nodiscard]] std::uint64_t failures() const override { return inner_->failures() + failures_; }

  [[nodiscard]] DeviceProperties properties() const override {
    DeviceProperties all = inner_->properties();
    all.free_memory += window_->buffers().bytes();
    return all;
  }

  void forget_code() override {
    make_way();
    inner_->forget_code();
    window_ = std::make_unique<LaunchWindow>(runtime_, *inner_);
  }

  // These do not depend on what launches have done.
  void preload(const KernelCode& code) override { inner_->preload(code); }
  [[nodiscard]] Processor processor() const override { return inner_->processor(); }
  [[nodiscard]] bool shares_memory() const override { return shares_memory_; }
  void set_bounds(Allocation& block, Address base, std::uint64_t size) override {
    keep_table();
    inner_->set_bounds(block, base, size);
  }
  void shelve(Allocation& block) override {
    keep_table();
    inner_->shelve(block);
  }
  void unshelve(Allocation& block, Address base, std::uint64_t size, const Site& site) override {
    keep_table();
    inner_->unshelve(block, base, size, site);
  }
  [[nodiscard]] bool can_set_aside() const override { return inner_->can_set_aside(); }
  [[nodiscard]] Allocation* find(Address address) override { return inner_->find(address); }
  void note_pointer(Pointer pointer) override {
    keep_table();
    inner_->note_pointer(pointer);
  }
  void pin(Allocation& allocation) override { inner_->pin(allocation); }
  [[nodiscard]] const Allocation* borrow_slot() override { return inner_->borrow_slot(); }
  void give_back_slot(const Allocation& slot) override { inner_->give_back_slot(slot); }
  [[nodiscard]] const Allocation* echo_of(const Bounds& slot) const override { return inner_->echo_of(slot); }
  [[nodiscard]] std::uint64_t multiprocessors() const override { return inner_->multiprocessors(); }
  [[nodiscard]] bool has_tensor_cores() const override { return inner_->has_tensor_cores(); }
  [[nodiscard]] std::uint64_t scratch_limit() const override { return inner_->scratch_limit(); }
  [[nodiscard]] std::uint64_t resident_gangs(const KernelInfo& kernel, const KernelVariant& variant,
                                             const KernelCode& code) override {
    return inner_->resident_gangs(kernel, variant, code);
  }
  void reset_tickets(Queue queue) noexcept override { inner_->reset_tickets(queue); }

  [[nodiscard]] bool is_writing_host() const override { return inner_->is_writing_host(); }
  void end_native() noexcept override { inner_->end_native(); }

  // These change what memory there is.
  [[nodiscard]] bool allocate(std::span<BlockRequest> requests, bool is_zeroed, const Site& site) override {
    if (!waiting_.empty() && window_->is_idle()) {
      const Watches::DeviceCall in_device(runtime_.memory().watches);
      if (inner_->allocate(requests, is_zeroed, site)) return true;
    }
    make_way();
    return inner_->allocate(requests, is_zeroed, site);
  }
  void release(Allocation& block) override {
    make_way();
    inner_->release(block);
  }
  [[nodiscard]] std::uint64_t set_aside(const Convoy& convoy) override {
    make_way();
    return inner_->set_aside(convoy);
  }
  [[nodiscard]] bool take_back(std::uint64_t ticket, bool is_zeroed, Queue queue, const Site& site) override {
    make_way();
    return inner_->take_back(ticket, is_zeroed, queue, site);
  }
  void discard(std::uint64_t ticket) override {
    make_way();
    inner_->discard(ticket);
  }

  // These use the memory.
  void transfer(Direction direction, std::span<const Piece> pieces, Queue queue, const Site& site) override {
    const auto prepare = [&] {
      const auto must_follow = [&](const Piece& piece) {
        return waiting_.must_precede(piece.device, piece.size, queue);
      };
      if (direction == Direction::download || pieces.size() > most_overtaking_pieces ||
          std::ranges::any_of(pieces, must_follow))
        waiting_.issue_all();
      window_->before_transfer(pieces, queue);
    };
    if (attempt(prepare)) inner_->transfer(direction, pieces, queue, site);
  }
  void transfer_all(Direction direction, const Convoy& convoy, Queue queue, const Site& site) override {
    if (finish()) inner_->transfer_all(direction, convoy, queue, site);
  }
  void copy(Address to, Address from, std::uint64_t bytes, Queue queue) override {
    if (finish()) inner_->copy(to, from, bytes, queue);
  }
  void clear(Address start, std::uint64_t bytes) override {
    if (finish()) inner_->clear(start, bytes);
  }

  // These wait, or let others see the memory.
  [[nodiscard]] std::uint64_t read_ticket(Queue queue) override {
    finish_and_report();
    return inner_->read_ticket(queue);
  }
  void wait(Queue queue) override {
    finish_and_report();
    inner_->wait(queue);
  }
  void wait_all() override {
    finish_and_report();
    inner_->wait_all();
  }
  void order(Queue later, Queue earlier) override {
    finish_and_report();
    inner_->order(later, earlier);
  }
  void order_after_all(Queue later) override {
    finish_and_report();
    inner_->order_after_all(later);
  }
  [[nodiscard]] bool is_done(Queue queue) override {
    finish_and_report();
    return inner_->is_done(queue);
  }
  [[nodiscard]] bool is_all_done() override {
    finish_and_report();
    return inner_->is_all_done();
  }
  void record_time(std::size_t timer, Queue queue) override {
    finish_and_report();
    inner_->record_time(timer, queue);
  }
  [[nodiscard]] double elapsed_ms(std::size_t start, std::size_t stop) override {
    finish_and_report();
    return inner_->elapsed_ms(start, stop);
  }
  [[nodiscard]] Allocation* adopt(Address start, std::uint64_t bytes) override {
    finish_and_report();
    return inner_->adopt(start, bytes);
  }
  [[nodiscard]] void* lend_stream(Queue queue) override {
    finish_and_report();
    window_->note_lent_stream();
    return inner_->lend_stream(queue);
  }
  void begin_native() override {
    finish_and_report();
    inner_->begin_native();
  }

 private:
  /// As the GPU itself does, it keeps a failure for the next report, and until then lets nothing move.
  bool attempt(const std::function<void()>& work) {
    try {
      work();
    } catch (...) {
      if (!failure_) failure_ = std::current_exception();
      ++failures_;
    }
    return !failure_;
  }

  void keep_table() {
    if (waiting_.looks_up_pointers()) attempt([&] { waiting_.issue_all(); });
  }

  bool finish() {
    return attempt([&] {
      waiting_.issue_all();
      window_->finish();
    });
  }

  void report() {
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  }

  void finish_and_report() {
    finish();
    report();
  }

  void make_way() {
    while (!finish() && !window_->is_idle()) {
    }
    window_->buffers().release();
  }

  Runtime& runtime_;
  std::unique_ptr<Device> inner_;
  bool shares_memory_ = inner_->shares_memory();
  std::unique_ptr<LaunchWindow> window_;
  WaitingLaunches waiting_{runtime_.memory().watches,
                           [this](Thread& caller, const Launch& launch) { window_->launch(caller, launch); }};
  std::exception_ptr failure_;
  std::uint64_t failures_ = 0;
};

}  // namespace

std::unique_ptr<Device> holding_launches(Runtime& runtime, std::unique_ptr<Device> device) {
  return std::make_unique<HoldingDevice>(runtime, std::move(device));
}

}  // namespace accsh::runtime
