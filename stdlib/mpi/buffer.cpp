#include "stdlib/mpi/buffer.hpp"

#include <algorithm>
#include <bit>
#include <limits>
#include <utility>

#include "runtime/offload.hpp"
#include "stdlib/mpi/context.hpp"

namespace accsh::stdlib::mpi {
namespace {

using runtime::Allocation;
using runtime::Direction;

constexpr std::uint64_t smallest_staging = 256;

/// From here on staging has its pages to itself, so that a GPU can pin them and copy directly.
constexpr std::uint64_t smallest_pinned = 32ULL << 10;

/// A GPU stages on a queue of its own, so that the program's queues run on while messages travel.
constexpr runtime::Queue staging_queue = std::numeric_limits<int>::max();

bool includes(Use use, Use part) { return use == part || use == Use::update; }

runtime::LockedUnit unit_of(const Call& call, int device) {
  return call.thread->runtime().offload().unit(*call.thread, device, *call.site);
}

std::int64_t narrow(Wide value) {
  constexpr std::int64_t most = std::numeric_limits<std::int64_t>::max();
  return static_cast<std::int64_t>(std::clamp<Wide>(value, -most, most));
}

}  // namespace

StagingPool::Loan StagingPool::lend(const Call& call, std::uint64_t bytes) {
  const std::uint64_t capacity = std::bit_ceil(std::max(bytes, smallest_staging));
  if (const auto spare = std::ranges::find(spare_, capacity, &Allocation::size); spare != spare_.end()) {
    Loan loan(*spare, {this});
    spare_.erase(spare);
    return loan;
  }
  runtime::Memory& memory = call.thread->memory();
  Allocation* block = capacity >= smallest_pinned
                          ? memory.allocate_pages(capacity, nullptr)
                          : memory.allocate(capacity, 16, runtime::Origin::library, nullptr);
  if (block == nullptr) {
    throw Fault(Kind::out_of_memory, call.site->where,
                "'{}' has no host memory to stage {} bytes of a device; send them in parts", call.site->name,
                bytes);
  }
  return {block, {this}};
}

Buffer::Buffer(Context& mpi, Pointer start, Type type, std::span<const Block> blocks, Handling handling)
    : start_(start.address),
      type_(std::move(type)),
      reading_(handling.reading),
      counts_arrivals_(handling.counts_arrivals) {
  Span span;
  for (const Block& block : blocks) {
    span.cover(type_->span.repeated(block.count, type_->extent).shifted(Wide{block.first} * type_->extent));
    is_written_ |= includes(block.use, Use::write);
  }
  if (span.is_empty()) return;
  low_ = start_ + static_cast<std::uint64_t>(narrow(span.low));
  bytes_ = static_cast<std::uint64_t>(narrow(span.high - span.low));

  Pointer first{low_, start.bounds};
  if (start.bounds == &runtime::no_bounds && find_on_device(mpi)) {
    first.bounds = owner_;
    is_staged_ = !(handling.takes_device_memory && mpi.job.takes_device_memory);
  }
  const bool is_one_element = span.low == type_->span.low && span.high == type_->span.high;
  if (first.allows(bytes_, is_written_)) {
    owner_ = runtime::allocation_of(first);
  } else if (device_ || !is_one_element || !find_variables(*mpi.call.thread)) {
    fail_argument(mpi.call, first, bytes_, is_written_);
  }
  if (is_staged_ || monitor_of(mpi.call) != nullptr) blocks_.assign(blocks.begin(), blocks.end());
}

bool Buffer::find_on_device(Context& mpi) {
  runtime::Offload& offload = mpi.call.thread->runtime().offload();
  const auto unit = offload.open_unit(*mpi.call.thread);
  if (!unit) return false;
  // Element 0 may lie before the section that is mapped.
  owner_ = (*unit)->data.expose(start_);
  if (owner_ == nullptr) owner_ = (*unit)->data.expose(low_);
  if (owner_ != nullptr) device_ = offload.device_number(*mpi.call.thread);
  return owner_ != nullptr;
}

/// A datatype made from the addresses of variables sends them as one. Each part must lie within one of them.
bool Buffer::find_variables(const runtime::Thread& thread) {
  if (!type_->is_placed_by_address) return false;
  return std::ranges::all_of(type_->parts, [&](const Part& part) {
    const Span span = part.span();
    const Pointer first = thread.look_up(start_ + static_cast<std::uint64_t>(span.low));
    variables_.push_back(runtime::allocation_of(first));
    return first.allows(static_cast<std::uint64_t>(span.high - span.low), is_written_);
  });
}

void* Buffer::open(Context& mpi) {
  const std::vector<Run> read = runs(Use::read, unlimited);
  if (runtime::Monitor* monitor = monitor_of(mpi.call)) {
    for (const Run& run : read)
      monitor->read(pointer_to(*mpi.call.thread, run), run.bytes, reading_, *mpi.call.site);
  }
  if (is_staged_) {
    staging_ = mpi.job.staging.lend(mpi.call, low_ % 16 + bytes_);
    transfer(mpi, Direction::download, read);
    // All of it will go back, so what a short share leaves alone must be the device's own bytes.
    const std::vector<Run> written = counts_arrivals_ ? std::vector<Run>() : runs(Use::write, unlimited);
    if (written != read) transfer(mpi, Direction::download, written);
    return reinterpret_cast<void*>(staged(start_));
  }
  mpi.job.has_device_memory |= device_.has_value();
  return reinterpret_cast<void*>(start_);
}

void Buffer::deliver(Context& mpi, std::uint64_t bytes) {
  end_request(mpi.call.thread->memory());

  const std::vector<Run> written = runs(Use::write, bytes);
  if (is_staged_) transfer(mpi, Direction::upload, written);
  if (runtime::Monitor* monitor = monitor_of(mpi.call)) {
    for (const Run& run : written)
      monitor->written(pointer_to(*mpi.call.thread, run), run.bytes, *mpi.call.site);
  }
}

/// Only these bytes may be touched: the gaps can belong to another message, or to a running kernel.
std::vector<Buffer::Run> Buffer::runs(Use use, std::uint64_t most_bytes) const {
  std::vector<Run> all;
  const auto add = [&](std::int64_t offset, std::int64_t size) {
    const Run run{start_ + static_cast<std::uint64_t>(offset),
                  std::min(static_cast<std::uint64_t>(size), most_bytes)};
    most_bytes -= run.bytes;
    if (!all.empty() && all.back().address + all.back().bytes == run.address) {
      all.back().bytes += run.bytes;
    } else if (run.bytes != 0) {
      all.push_back(run);
    }
  };
  for (const Block& block : blocks_) {
    if (includes(block.use, use)) for_each_run(*type_, block.first * type_->extent, block.count, add);
  }
  return all;
}

Pointer Buffer::pointer_to(const runtime::Thread& thread, const Run& run) const {
  return owner_ != nullptr ? Pointer{run.address, owner_} : thread.look_up(run.address);
}

/// Staging mirrors the buffer, gaps and alignment too, so MPI takes it with the script's own datatype.
Address Buffer::staged(Address address) const { return staging_->base + low_ % 16 + (address - low_); }

void Buffer::transfer(Context& mpi, Direction direction, std::span<const Run> runs) const {
  if (runs.empty()) return;
  std::vector<runtime::Piece> pieces;
  pieces.reserve(runs.size());
  for (const Run& run : runs)
    pieces.push_back({staged(run.address), run.address, run.bytes, staging_.get(), owner_});
  const runtime::LockedUnit unit = unit_of(mpi.call, *device_);
  const runtime::Queue queue = unit->device->processor() == Processor::gpu ? staging_queue : queue_sync;
  unit->device->transfer(direction, pieces, queue, *mpi.call.site);
  unit->device->wait(queue);
}

std::span<Allocation* const> Buffer::owners() const {
  return owner_ != nullptr ? std::span(&owner_, 1) : std::span(variables_);
}

void Buffer::end_request(const runtime::Memory& memory) {
  if (const auto request = std::exchange(request_, std::nullopt); request && memory.monitor != nullptr)
    memory.monitor->end_request(*request);
}

void Buffer::hold(Context& mpi) {
  runtime::Memory& memory = mpi.call.thread->memory();
  if (runtime::Monitor* monitor = memory.monitor) {
    request_ = monitor->begin_request();
    for (const Run& run : runs(is_written_ ? Use::write : Use::read, unlimited))
      monitor->lent(*request_, pointer_to(*mpi.call.thread, run), run.bytes, is_written_, *mpi.call.site);
  }

  is_held_ = !is_staged_ || is_written_;
  if (!is_held_) return;
  for (Allocation* owner : owners()) memory.hold(*owner);
}

void Buffer::let_go(runtime::Memory& memory) {
  end_request(memory);

  if (!std::exchange(is_held_, false)) return;
  for (Allocation* owner : owners()) memory.drop(*owner);
}

void Buffer::require_alive(Context& mpi) const {
  if (!is_held_) return;
  const Site& site = *mpi.call.site;
  if (device_) {
    if (unit_of(mpi.call, *device_)->device->find(low_) == owner_) return;
    throw Fault(
        Kind::use_after_free, site.where,
        "'{}' completes an operation whose buffer has left the device; keep it there until after this call",
        site.name);
  }
  for (const Allocation* owner : owners()) {
    if (owner->is_live) continue;
    const bool is_local = owner->origin == runtime::Origin::local;
    Fault fault(Kind::use_after_free, site.where,
                "'{}' completes an operation whose buffer {}; keep it until after this call", site.name,
                is_local ? "was a local variable whose life has ended" : "has been freed");
    if (owner->freed_at != nullptr) fault.diagnostic.note(owner->freed_at->where, "it was freed here");
    if (is_local && owner->site != nullptr)
      fault.diagnostic.note(owner->site->where, "'{}' is declared here", owner->site->name);
    throw std::move(fault);
  }
}

}  // namespace accsh::stdlib::mpi
