// Launches kernels as gpu_abi.hpp lays down, and collects their faults and recorded calls.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "runtime/gpu/alarm_word.hpp"
#include "runtime/gpu/blocks.hpp"
#include "runtime/gpu/kernel_faults.hpp"
#include "runtime/gpu/modules.hpp"
#include "runtime/gpu/mover.hpp"

namespace accsh::runtime {
class Runtime;
}

namespace accsh::runtime::gpu {

class Launcher {
 public:
  Launcher(Runtime& runtime, Card& card, Streams& streams, Pool& pool, Blocks& blocks, Mover& mover,
           Modules& modules);
  ~Launcher();
  Launcher(const Launcher&) = delete;
  Launcher& operator=(const Launcher&) = delete;

  void launch(const Launch& launch);
  /// As `Device::read_ticket`.
  std::uint64_t read_ticket(Queue queue);
  void reset_tickets(Queue queue) noexcept { desks_[streams_.of(queue).number].failures.reset(); }

  /// Gives back the scratch memory that was kept for later launches. False if there was none.
  bool release_scratch();

  /// For a stream whose work has ended. It leaves the stream idle, and any fault with `Streams`.
  void collect(Stream& stream);

  [[nodiscard]] bool has_faulted(const Stream& stream) const;
  [[nodiscard]] bool may_have_calls(const Stream& stream) const {
    return desks_[stream.number].may_have_calls;
  }

 private:
  /// What the kernels of one stream share. Streams share nothing, so changes to it are ordered by the stream.
  struct Desk {
    Address context = 0;  ///< The tickets follow it.
    Address calls = 0;
    Context copy{};  ///< Of the members that only the host writes.
    Allocation* scratch = nullptr;
    Location recorder;  ///< The latest kernel that records calls.
    bool may_have_calls = false;
    PendingArguments arguments;
    std::optional<std::uint64_t> failures;  ///< The card's, when the desk was last put in order.
  };
  struct Table {
    std::uint64_t digest;
    Extent extent;
    std::uint64_t exact_count, range_count;
  };

  Desk& open_desk(std::size_t number);
  [[nodiscard]] bool is_in_order(const Desk& desk) const { return desk.failures == card_.failures(); }
  void add_scratch(const Launch& launch, Desk& desk);
  void open_heap(const Site& site);
  const Table& current_table();
  void update_context(Desk& desk, const Context& wanted, Stream& stream);
  void issue(const Launch& launch, const Module& module, Stream& stream);
  void collect_results(Desk& desk, Stream& stream);
  void collect_calls(Desk& desk, Stream& stream);
  void raise(const FaultRecord& record) const;

  Runtime& runtime_;
  Card& card_;
  Streams& streams_;
  Pool& pool_;
  Blocks& blocks_;
  Mover& mover_;
  Modules& modules_;
  std::array<Desk, Streams::count> desks_{};
  FaultRecord* faults_ = nullptr;  ///< One for each stream.
  std::optional<AlarmWord> alarm_;
  std::vector<Table> tables_;  ///< The latest used is last.
  std::vector<std::uint64_t> parameters_;
  Address heap_ = 0, ledger_ = 0;  ///< All streams share them.
};

}  // namespace accsh::runtime::gpu
