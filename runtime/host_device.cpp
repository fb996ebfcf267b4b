#include "runtime/host_device.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "runtime/runtime.hpp"

namespace accsh::runtime {
namespace {

constexpr std::size_t most_spare_scratch = 8;
constexpr unsigned most_threads = 1024;

void run_in_order(Thread& thread, const GangJob& job) {
  for (std::uint64_t gang = 0; gang < job.gangs(); ++gang) job.run(thread, gang);
}

}  // namespace

HostDevice::HostDevice(Runtime& runtime, Processor processor, Side side, std::uint8_t number)
    : runtime_(runtime),
      processor_(processor),
      side_(side),
      number_(number),
      listener_(runtime.options().listener) {}

HostDevice::~HostDevice() = default;

unsigned HostDevice::threads() const {
  const unsigned wanted = runtime_.options().threads;
  return std::min(wanted != 0 ? wanted : usable_cores(), most_threads);
}

DeviceProperties HostDevice::properties() const {
  const auto installed = static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  const std::uint64_t limit = side_ == Side::device ? runtime_.options().limits.device_memory : 0;
  const std::uint64_t memory = limit != 0 ? std::min(installed, limit) : installed;
  return {
      .name = processor_ == Processor::cpu ? fmt::format("CPU ({} threads)", threads()) : "accsh interpreter",
      .vendor = "accsh",
      .driver = std::string(name()),
      .memory = memory,
      .free_memory = memory - std::min(memory, used_bytes_)};
}

bool HostDevice::allocate(std::span<BlockRequest> requests, bool /*is_zeroed*/, const Site& site) {
  for (std::size_t made = 0; made < requests.size(); ++made) {
    BlockRequest& request = requests[made];
    const std::uint64_t skew = request.like % 16;
    request.block = request.size > Memory::largest_object
                        ? nullptr
                        : runtime_.memory().allocate(request.size + skew, 16, Origin::device, &site, side_);
    if (request.block == nullptr) {
      for (const BlockRequest& earlier : requests.first(made)) release(*earlier.block);
      return false;
    }
    request.block->begin(request.block->base + skew, request.size, Origin::device, &site);
    request.block->device = number_;
    used_bytes_ += request.size;
  }
  return true;
}

void HostDevice::release(Allocation& block) {
  used_bytes_ -= block.size;
  runtime_.memory().release(block);
}

void HostDevice::set_bounds(Allocation& block, Address base, std::uint64_t size) {
  if (monitor() != nullptr) monitor()->resized(block, base, size);
  used_bytes_ += size - block.size;
  block.set_bounds(base, size);
}

void HostDevice::shelve(Allocation& block) {
  used_bytes_ -= block.size;
  block.size = block.writable_size = 0;
  block.is_live = false;
}

void HostDevice::unshelve(Allocation& block, Address base, std::uint64_t size, const Site& site) {
  used_bytes_ += size;
  block.begin(base, size, Origin::device, &site);
}

Allocation* HostDevice::find(Address address) {
  Allocation* block = allocation_of({address, runtime_.memory().look_up(address, side_)});
  if (block == nullptr || !block->is_live) return nullptr;
  return block->origin != Origin::device || block->device == number_ ? block : nullptr;
}

void HostDevice::note_pointer(Pointer pointer) {
  if (pointer.is_stray()) runtime_.memory().note_stray(pointer);
}

void HostDevice::transfer(Direction direction, std::span<const Piece> pieces, Queue queue, const Site& site) {
  const Activity activity = transfer_activity(direction, pieces, queue, site, name());
  const Timing timing = announce(activity);
  const MonitoredWork work = monitored(queue);
  for (const Piece& piece : pieces) {
    if (direction == Direction::upload) {
      move(piece.device, side_, piece.host, Side::host, piece.size, &site);
    } else {
      move(piece.host, Side::host, piece.device, side_, piece.size, &site);
    }
  }
  conclude(timing);
}

void HostDevice::copy(Address to, Address from, std::uint64_t bytes, Queue queue) {
  const MonitoredWork work = monitored(queue);
  if (processor_ != Processor::cpu || (to < from + bytes && from < to + bytes))
    return move(to, side_, from, side_, bytes, nullptr);
  const gpu::Move whole{reinterpret_cast<void*>(to), reinterpret_cast<const void*>(from), bytes};
  copier_.copy({&whole, 1});
}

void HostDevice::clear(Address start, std::uint64_t bytes) {
  std::memset(reinterpret_cast<void*>(start), 0, bytes);
}

void HostDevice::move(Address to, Side to_side, Address from, Side from_side, std::uint64_t bytes,
                      const Site* clause) {
  if (const Memory& memory = runtime_.memory(); memory.monitor != nullptr)
    memory.monitor->copied({to, memory.look_up(to, to_side)}, {from, memory.look_up(from, from_side)}, bytes,
                           clause);
  std::memmove(reinterpret_cast<void*>(to), reinterpret_cast<const void*>(from), bytes);
}

std::uint64_t HostDevice::resident_gangs(const KernelInfo& /*kernel*/, const KernelVariant& /*variant*/,
                                         const KernelCode& /*code*/) {
  return 1;
}

void HostDevice::launch(Thread& caller, const Launch& launch) {
  std::vector<Value> arguments;
  arguments.reserve(launch.arguments.size() + launch.code.scratch.size() + 1);  // Never null: see `Gang`.
  arguments.assign(launch.arguments.begin(), launch.arguments.end());
  std::vector<Allocation*> scratch;
  try {
    for (const ScratchRequest& request : launch.code.scratch) {
      scratch.push_back(&take_scratch(launch.scratch_bytes(request), launch.kernel.site));
      arguments.push_back({.pointer = scratch.back()->pointer()});
    }
    const Activity activity = launch.activity(launch.variant.on_device ? name() : "host");
    const Timing timing = announce(activity);
    const MonitoredWork work = monitored(launch.queue);
    // So `--compare` sees a dependence between gangs, however few threads are at work.
    const bool is_reversed = !launch.kernel.compared.empty() && !launch.variant.is_mirrored;
    run(caller, {launch.code.run_gang, arguments.data(), launch.grid, launch.kernel.site.where, is_reversed});
    conclude(timing);
  } catch (...) {
    // A kernel that failed may have left its ticket set, so nothing of it is kept.
    for (Allocation* block : scratch) runtime_.memory().release(*block);
    throw;
  }
  if (!scratch.empty()) keep_scratch(scratch);
}

Allocation& HostDevice::take_scratch(std::uint64_t bytes, const Site& site) {
  // Only a ticket has a size that is no multiple of 16, so a ticket gets a ticket, which is zero.
  const std::scoped_lock lock(mutex_);
  const auto spare = std::ranges::find(spare_scratch_, bytes, &Allocation::size);
  Allocation* block = nullptr;
  if (spare != spare_scratch_.end()) {
    block = *spare;
    spare_scratch_.erase(spare);
  } else {
    block = runtime_.memory().allocate(bytes, 64, Origin::local, nullptr, side_);
  }
  if (block == nullptr) {
    throw Fault(Kind::out_of_memory, site.where,
                "there is no memory for the {} bytes of this region's private data; use fewer gangs", bytes);
  }
  return *block;
}

void HostDevice::keep_scratch(std::span<Allocation* const> blocks) {
  const std::scoped_lock lock(mutex_);
  spare_scratch_.insert(spare_scratch_.begin(), blocks.begin(), blocks.end());
  while (spare_scratch_.size() > most_spare_scratch) {
    runtime_.memory().release(*spare_scratch_.back());
    spare_scratch_.pop_back();
  }
}

void HostDevice::run(Thread& caller, const GangJob& job) {
  if (side_ != caller.side()) {
    run_apart(caller, job);
    return;
  }
  if (processor_ == Processor::cpu && job.gangs() > 1) {
    std::call_once(pool_started_, [&] {
      const unsigned wanted = threads();
      pool_ = std::make_unique<GangPool>(runtime_, wanted);
      if (pool_->threads() < wanted) runtime_.warn_of_refused_threads(pool_->threads(), wanted, job.where);
    });
    if (pool_->run(caller, job)) return;
  }
  run_in_order(caller, job);
}

void HostDevice::run_apart(Thread& caller, const GangJob& job) {
  const std::scoped_lock lock(device_thread_mutex_);
  if (device_thread_ == nullptr) device_thread_ = std::make_unique<Thread>(runtime_, side_);
  device_thread_->stack_limit = caller.stack_limit;
  try {
    run_in_order(*device_thread_, job);
  } catch (...) {
    caller.unwound_calls = device_thread_->unwound_calls;
    device_thread_->reset();
    throw;
  }
}

HostDevice::Timing HostDevice::announce(Activity activity) const {
  if (listener_ == nullptr) return {};
  activity.device_number = number_;
  return {listener_->issued(activity), Clock::now()};
}

void HostDevice::conclude(const Timing& timing) const {
  if (listener_ != nullptr && listener_->wants_times())
    listener_->finished(timing.number, timing.start, Clock::now() - timing.start);
}

Monitor* HostDevice::monitor() const { return runtime_.memory().monitor; }

/// The host does its own work at once.
MonitoredWork HostDevice::monitored(Queue queue) const {
  return {monitor(), *this, shares_memory() ? queue_sync : queue};
}

void HostDevice::order(Queue later, Queue earlier) {
  if (monitor() != nullptr) monitor()->ordered(*this, later, earlier);
}

void HostDevice::order_after_all(Queue later) {
  if (monitor() != nullptr) monitor()->ordered(*this, later, std::nullopt);
}

bool HostDevice::is_done(Queue queue) {
  wait(queue);
  return true;
}

bool HostDevice::is_all_done() {
  wait_all();
  return true;
}

void HostDevice::record_time(std::size_t timer, Queue /*queue*/) {
  if (timer >= timers_.size()) timers_.resize(timer + 1);
  timers_[timer] = Clock::now();
}

double HostDevice::elapsed_ms(std::size_t start, std::size_t stop) {
  wait_all();  // A GPU waits for the events, whose queues are not kept here.
  return std::chrono::duration<double, std::milli>(timers_[stop] - timers_[start]).count();
}

}  // namespace accsh::runtime
