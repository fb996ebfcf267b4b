// What a device supplies: memory, copies, launches and queues. The rules of OpenACC's data clauses are
// not here but in the data manager, which serves every device.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "runtime/code.hpp"
#include "runtime/listener.hpp"
#include "runtime/memory.hpp"

namespace accsh::runtime {

/// `queue_sync`, or the number of an asynchronous queue, which is not negative.
using Queue = std::int64_t;

struct BlockRequest {
  std::uint64_t size = 0;
  Address like = 0;  ///< The block's address will equal this modulo 16, so what is in it stays aligned.
  Allocation* block = nullptr;  ///< The answer.
};

/// Contiguous bytes to move between the host and a block.
struct Piece {
  Address host = 0;
  Address device = 0;
  std::uint64_t size = 0;
  Allocation* owner = nullptr;  ///< Of the host's bytes. Null for the runtime's own, which are read at once.
  const Allocation* block = nullptr;
  bool was_put_off = false;  ///< Of the first of a transfer: the clause that asked for it has ended.
};

/// All the blocks of one `allocate`, each whole and in order, with the host's bytes that they are copies of.
/// It stays the same for as long as they last, so a device may prepare once for moving it often.
struct Convoy {
  std::vector<Piece> pieces;
  std::uint64_t bytes = 0;  ///< Of them all.
};

enum class Direction : std::uint8_t { upload, download };

/// One of the launches that a fused one stands for.
struct LaunchPart {
  const Site* site = nullptr;
  double share = 0;  ///< Of the time, by an estimate.
};

struct Launch {
  const KernelInfo& kernel;
  const KernelVariant& variant;
  const KernelCode& code;
  std::array<std::uint32_t, 3> grid;
  std::span<const Value> arguments;  ///< The kernel's own.
  Queue queue;
  std::uint64_t rows = 0, pieces = 0;  ///< How many of these own scratch memory,
  Address list = 0;                    ///< which lies here, in the order of the requests.
  double iterations = 0;               ///< Of its parallel loops, where the host knows them.
  bool has_own_grid = false;           ///< The program has stated its gangs, and could tell them from others.
  std::span<const LaunchPart> parts;
  bool may_wait = false;       ///< On memory that the host shares: it will say before it uses that.
  bool reads_results = false;  ///< Of reductions, from their echoes.
  /// Held launches make results that it or a later one reads, so they go first.
  bool follows_results = false;

  /// Bytes for one of `code.scratch`, over the whole grid. Saturates rather than overflows.
  [[nodiscard]] std::uint64_t scratch_bytes(const ScratchRequest& request) const;
  /// Whether the device may have to make room for it, which it cannot while it holds other launches back.
  [[nodiscard]] bool needs_much_memory() const;
  [[nodiscard]] Activity activity(std::string_view device) const;
};

/// Completes a launch whose code is still being compiled.
struct LateCode {
  std::function<bool()> is_ready;
  /// Waits for the code, and gives the launch with these arguments. Throws what the compiler has.
  std::function<Launch(std::span<const Value>)> complete;
};

Activity transfer_activity(Direction direction, std::span<const Piece> pieces, Queue queue, const Site& site,
                           std::string_view device);

struct DeviceProperties {
  std::string name, vendor, driver;
  std::uint64_t memory = 0;
  std::uint64_t free_memory = 0;  ///< Moves by exactly the size of each block.
  int architecture = 0;           ///< A GPU's compute capability, such as 90.
};

/// Work may still run when the call that issued it returns, on the synchronous queue too: `wait` ends it, and
/// throws the fault of a kernel. Synchronous work comes after all earlier work, and before all later work.
class Device {
 public:
  /// Timers are numbered from 0 up to here.
  static constexpr std::size_t most_timers = 1 << 16;

  virtual ~Device() = default;

  [[nodiscard]] virtual Processor processor() const = 0;
  [[nodiscard]] virtual bool shares_memory() const = 0;
  [[nodiscard]] virtual DeviceProperties properties() const = 0;

  /// Makes all the blocks or, giving false, none. Those of one call are cheap to copy together, in this
  /// order. Unless `is_zeroed` they may hold what the engine's earlier blocks held.
  [[nodiscard]] virtual bool allocate(std::span<BlockRequest> requests, bool is_zeroed, const Site& site) = 0;

  /// Work that is already queued may go on using the block.
  virtual void release(Allocation& block) = 0;

  /// Gives a block other bounds, within those that it was made with.
  virtual void set_bounds(Allocation& block, Address base, std::uint64_t size) = 0;

  /// A block on the shelf keeps its bytes, for transfers and `copy`. Pointers do not find it, and it counts
  /// as free memory. It must come back, with any bounds within its first ones, before it is released.
  virtual void shelve(Allocation& block) = 0;
  virtual void unshelve(Allocation& block, Address base, std::uint64_t size, const Site& site) = 0;

  /// Releases the blocks of a convoy. Gives a ticket, or 0, with which they may yet be had again. Until it is
  /// discarded, or the engine's watchers are told to make room, transfers can still read them.
  [[nodiscard]] virtual std::uint64_t set_aside(const Convoy& convoy);

  [[nodiscard]] virtual bool can_set_aside() const { return false; }

  /// Undoes `set_aside` as if by `allocate`, for work on `queue`; false if the blocks have gone since.
  [[nodiscard]] virtual bool take_back(std::uint64_t /*ticket*/, bool /*is_zeroed*/, Queue /*queue*/,
                                       const Site& /*site*/) {
    return false;
  }
  virtual void discard(std::uint64_t /*ticket*/) {}

  /// The live block that a device address belongs to, or null.
  [[nodiscard]] virtual Allocation* find(Address address) = 0;

  /// Says that this value, wherever it points, will be met without its bounds.
  virtual void note_pointer(Pointer pointer) = 0;

  virtual void transfer(Direction direction, std::span<const Piece> pieces, Queue queue,
                        const Site& site) = 0;
  virtual void transfer_all(Direction direction, const Convoy& convoy, Queue queue, const Site& site) {
    transfer(direction, convoy.pieces, queue, site);
  }
  virtual void copy(Address to, Address from, std::uint64_t bytes, Queue queue) = 0;

  /// Writes zeros, as synchronous work.
  virtual void clear(Address start, std::uint64_t bytes) = 0;

  /// Prepares host memory for fast, asynchronous transfers, where that means anything.
  virtual void pin(Allocation& /*allocation*/) {}

  /// Memory for one scalar, at the same address for the host and for kernels; null if there is none to spare.
  [[nodiscard]] virtual const Allocation* borrow_slot() { return nullptr; }
  virtual void give_back_slot(const Allocation& /*slot*/) {}
  /// The device's own memory for a copy of what a slot has, which later kernels can read quickly. Null if
  /// those bounds are no slot's.
  [[nodiscard]] virtual const Allocation* echo_of(const Bounds& /*slot*/) const { return nullptr; }

  /// Waits for the synchronous queue, or only until `has_arrived` sees what its last kernel leaves in slots.
  virtual void wait_for_slots(const std::function<bool()>& /*has_arrived*/) { wait(queue_sync); }

  [[nodiscard]] virtual std::uint64_t multiprocessors() const { return 1; }
  /// Whether it multiplies matrices of `double` with them.
  [[nodiscard]] virtual bool has_tensor_cores() const { return false; }

  /// A launch gets fewer gangs rather than more scratch memory than this.
  [[nodiscard]] virtual std::uint64_t scratch_limit() const { return UINT64_MAX; }

  /// How many gangs of this code the device holds at once.
  virtual std::uint64_t resident_gangs(const KernelInfo& kernel, const KernelVariant& variant,
                                       const KernelCode& code) = 0;
  virtual void launch(Thread& caller, const Launch& launch) = 0;
  /// `early` has no grid, and only what `KernelProvider::describe` gives of its code.
  virtual void launch_later(Thread& caller, const Launch& early, const LateCode& code) {
    launch(caller, code.complete(early.arguments));
  }
  /// Makes the launches that `may_wait`, if they use that allocation or with null in any case. Gives whether
  /// any is left.
  virtual bool before_host_access(const Bounds* /*allocation*/) { return false; }
  /// Does what it can of loading the code. Any thread may call it, at any time.
  virtual void preload(const KernelCode& /*code*/) {}

  /// Waits for the launches on a queue, and gives what they left in their first ticket.
  [[nodiscard]] virtual std::uint64_t read_ticket(Queue /*queue*/) { return 0; }
  /// Has the next launch find the queue's tickets at zero, for when the one that was to clear them has
  /// failed.
  virtual void reset_tickets(Queue /*queue*/) noexcept {}
  /// To be called before the code of a launch is destroyed.
  virtual void forget_code() {}

  // A device that does all its work at once has nothing to do for these.
  virtual void wait(Queue /*queue*/) {}
  virtual void wait_all() {}
  virtual void wait_for_async_queues() {}

  /// Whether queued work may yet change the host's memory.
  [[nodiscard]] virtual bool is_writing_host() const { return false; }

  /// Waits for the synchronous queue, and keeps any fault for the next `wait`. False if a transfer has
  /// failed.
  [[nodiscard]] virtual bool settle() { return true; }

  /// Changes whenever work that was issued may have been lost.
  [[nodiscard]] virtual std::uint64_t failures() const { return 0; }

  /// Waits for the synchronous queue only if its work has yet to change something on the host. Gives whether
  /// work is left running.
  [[nodiscard]] virtual bool leave_running() { return false; }

  virtual void order(Queue /*later*/, Queue /*earlier*/) {}
  virtual void order_after_all(Queue /*later*/) {}
  [[nodiscard]] virtual bool is_done(Queue /*queue*/) { return true; }
  [[nodiscard]] virtual bool is_all_done() { return true; }

  /// Sets a timer to the moment at which the queue's work so far ends.
  virtual void record_time(std::size_t timer, Queue queue) = 0;
  [[nodiscard]] virtual double elapsed_ms(std::size_t start, std::size_t stop) = 0;

  /// A block, until `release`, for memory that the host program has on this device. Null if it is no such
  /// memory.
  [[nodiscard]] virtual Allocation* adopt(Address /*start*/, std::uint64_t /*bytes*/) { return nullptr; }

  /// The CUDA stream on which native code can add to the queue's work. Null is CUDA's default stream.
  [[nodiscard]] virtual void* lend_stream(Queue /*queue*/) { return nullptr; }

  /// Around native code on the calling thread, which may use the device: see `NativeWork`.
  virtual void begin_native() {}
  virtual void end_native() noexcept {}
};

}  // namespace accsh::runtime
