#include "runtime/slots.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace accsh::runtime {
namespace {

static_assert(size_class::bytes(size_class::of(65)) == 80 && size_class::bytes(size_class::of(129)) == 160);

/// An address past a run's last slot reads the place of one more record, which must lie in the run too.
std::uint64_t run_bytes(std::uint64_t slot) {
  std::uint64_t bytes = align_up(8 * slot, PageTable::page_size);
  while (bytes % slot != 0 && bytes % slot < sizeof(Allocation)) bytes += PageTable::page_size;
  return bytes;
}

}  // namespace

std::size_t Slots::take(std::uint8_t index, std::span<Allocation*> slots, std::uint64_t ceiling) {
  std::vector<Run*>& open = open_[index];
  const bool may_grow = ceiling == 0 || resident_bytes_ + run_bytes(size_class::bytes(index)) <= ceiling;
  if (!may_grow) {
    const auto resident = std::ranges::find_if(open, &Run::is_resident);
    if (resident == open.end()) return 0;
    std::swap(*resident, open.back());
  }
  if (open.empty() && !add_run(index, ceiling == 0)) return 0;

  Run& run = *open.back();
  if (run.is_idle()) count_idle(run, false);
  if (!std::exchange(run.is_resident, true)) resident_bytes_ += run.pages.bytes;
  const std::size_t count = std::min<std::size_t>(slots.size(), run.free_count);
  for (std::size_t taken = 0, word = 0; taken < count; ++taken) {
    while (run.free_bits[word] == 0) ++word;
    std::uint64_t& bits = run.free_bits[word];
    const std::uint64_t number = 64 * word + static_cast<unsigned>(std::countr_zero(bits));
    slots[taken] = reinterpret_cast<Allocation*>(run.pages.start + number * run.slot_bytes);
    bits &= bits - 1;
  }
  run.free_count -= static_cast<std::uint32_t>(count);
  if (run.free_count == 0) open.pop_back();
  return count;
}

void Slots::put(Allocation& slot) {
  const auto address = reinterpret_cast<Address>(&slot);
  if (latest_ == nullptr || !latest_->pages.holds(address)) latest_ = find_run(address);
  Run& run = *latest_;
  const std::uint32_t number = static_cast<std::uint32_t>(address - run.pages.start) / run.slot_bytes;
  if (run.free_count == 0) open_[run.size_class].push_back(&run);
  run.free_bits[number / 64] |= 1ULL << number % 64;
  ++run.free_count;
  if (run.is_idle()) count_idle(run, true);
}

bool Slots::add_run(std::uint8_t index, bool may_take_huge_pages) {
  const std::uint64_t slot = size_class::bytes(index), bytes = run_bytes(slot);
  if (unused_.bytes < bytes) {
    const Pages fresh{addresses_.map(arena_bytes, arena_bytes), arena_bytes};
    if (fresh.start == 0) return false;
    // A small script would pay for clearing a huge page; one that fills an arena gains by them.
    if (!arenas_.empty() && may_take_huge_pages) fresh.prefer_huge();
    arenas_[fresh.start / arena_bytes].start = fresh.start;
    unused_ = fresh;
  }
  const Pages pages{unused_.start, bytes};
  unused_ = {unused_.start + bytes, unused_.bytes - bytes};
  table_.add_pages(pages.start, bytes, reinterpret_cast<const Bounds*>(pages.start),
                   static_cast<std::uint32_t>(slot));

  const auto count = static_cast<std::uint32_t>(bytes / slot);
  std::vector<std::uint64_t> bits(count / 64, ~0ULL);
  bits.push_back((1ULL << count % 64) - 1);
  Arena& arena = arenas_.at(pages.start / arena_bytes);
  Run& run = runs_.emplace_back(Run{.pages = pages,
                                    .arena = &arena,
                                    .size_class = index,
                                    .slot_bytes = static_cast<std::uint32_t>(slot),
                                    .slot_count = count,
                                    .free_count = count,
                                    .free_bits = std::move(bits)});
  std::fill_n(&arena.run_at[(pages.start - arena.start) / PageTable::page_size], bytes / PageTable::page_size,
              &run);
  // There is room for every run of the class, so that `put` cannot fail.
  if (++run_counts_[index] > open_[index].capacity()) open_[index].reserve(2 * run_counts_[index]);
  open_[index].push_back(&run);
  return true;
}

Slots::Run* Slots::find_run(Address address) const {
  const auto arena = arenas_.find(address / arena_bytes);
  if (arena == arenas_.end()) return nullptr;
  return arena->second.run_at[address % arena_bytes / PageTable::page_size];
}

void Slots::count_idle(const Run& run, bool is_idle) {
  if (run.arena->may_be_pinned) return;
  const std::uint64_t change = is_idle ? run.pages.bytes : -run.pages.bytes;
  run.arena->idle_bytes += change;
  idle_bytes_ += change;
}

std::uint64_t Slots::trim(std::uint64_t bytes) {
  const std::uint64_t before = idle_bytes_;
  // Arenas that are mostly idle go first, as they break up the fewest huge pages.
  for (const std::uint64_t least : {arena_bytes / 4 * 3, arena_bytes / 8, std::uint64_t{1}}) {
    for (auto& [number, arena] : arenas_) {
      if (idle_bytes_ == 0 || before - idle_bytes_ >= bytes) return before - idle_bytes_;
      if (arena.idle_bytes >= least) trim(arena);
    }
  }
  return before - idle_bytes_;
}

void Slots::trim(Arena& arena) {
  Pages unwanted{arena.start, 0};
  for (Run* run : arena.run_at) {
    if (run != nullptr && run->is_idle()) {
      count_idle(*run, false);
      resident_bytes_ -= run->pages.bytes;
      run->is_resident = false;
      run->was_trimmed = true;
    }
    if (run == nullptr || !run->is_resident) {
      unwanted.bytes += PageTable::page_size;
    } else {
      unwanted.give_back();
      unwanted = {unwanted.start + unwanted.bytes + PageTable::page_size, 0};
    }
  }
  unwanted.give_back();
}

Pages Slots::pin_arena(Address address) {
  Arena& arena = arenas_.at(address / arena_bytes);
  arena.may_be_pinned = true;
  idle_bytes_ -= std::exchange(arena.idle_bytes, 0);
  return {arena.start, arena_bytes};
}

bool Slots::was_trimmed(Address address) const {
  const Run* run = find_run(address);
  return run != nullptr && run->was_trimmed;
}

void Slots::for_each_record(const std::function<void(Allocation&)>& visit) {
  for (const Run& run : runs_) {
    for (std::uint64_t number = 0; run.is_resident && number < run.slot_count; ++number) {
      auto& record = *reinterpret_cast<Allocation*>(run.pages.start + number * run.slot_bytes);
      if (record.origin != Origin::none) visit(record);
    }
  }
}

}  // namespace accsh::runtime
