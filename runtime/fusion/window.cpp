#include "runtime/fusion/window.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "runtime/listener.hpp"
#include "runtime/runtime.hpp"

namespace accsh::runtime {
namespace {

/// Enough for the longest chain, and for a look at what follows it.
constexpr std::size_t most_held_launches = 48, most_blocks_in_use = 256;
/// A chain is given up once it has cost so many times its own time.
constexpr double most_loss = 8;

bool has_sizes_of(const LaunchPattern& pattern, const Launch& launch) {
  return std::ranges::all_of(launch.kernel.sizes, [&](std::uint32_t index) {
    return pattern.arguments[index].value == launch.arguments[index].integer;
  });
}

bool can_wait(const Launch& launch) {
  const KernelCode& code = launch.code;
  // On a CPU that holds for any version of the kernel; `can_hold` asks about this one.
  const bool needs_table = code.looks_up_pointers && launch.variant.processor == Processor::gpu;
  return launch.variant.row_phase == RowPhase::none && !needs_table && !code.records_calls &&
         !launch.needs_much_memory();
}

}  // namespace

LaunchWindow::LaunchWindow(Runtime& runtime, Device& device)
    : runtime_(runtime), device_(device), fuser_(*runtime.fuser) {
  trace_.reserve(most_held_launches + 2);  // So that it never fails to keep up with `held_`.
}

LaunchWindow::~LaunchWindow() {
  if (spare_slot_ != nullptr) device_.give_back_slot(*spare_slot_);
}

void LaunchWindow::launch(Thread& caller, const Launch& launch) {
  if (!fuser_.is_on()) return device_.launch(caller, launch);
  if (launch.follows_results) issue_for_results();
  adopt_chains();
  accept(caller, launch);
}

void LaunchWindow::accept(Thread& caller, const Launch& launch) {
  if (launch.queue != queue_) finish();
  queue_ = launch.queue;
  caller_ = &caller;
  const bool is_wanted = finder_.wants(launch), was_idle = is_idle();
  auto repetition = std::exchange(repetition_, {});
  const auto is_started = [&](const KnownPattern* pattern) {
    return pattern->kernel == &launch.kernel && has_sizes_of(*pattern, launch);
  };
  if (!is_wanted && !repetition && is_unaffected(launch) && std::ranges::none_of(starters_, is_started)) {
    finder_.note(Gap::chain);
    return device_.launch(caller, launch);
  }
  TraceEntry entry =
      can_wait(launch) && (queue_ == queue_sync || !has_lent_stream_) ? patterns_.meet(launch) : TraceEntry{};
  if (was_idle && !repetition) blocks_.clear();
  if (entry.pattern == nullptr || !note_blocks(launch, entry)) {
    finish();
    if (launch.needs_much_memory()) buffers_.release();
    return device_.launch(caller, launch);
  }
  prepare_repetition(launch, entry);
  const bool ends_trace = shares_memory_ && launch.kernel.reduces_across_gangs;
  if (repetition && trace_.empty() && repetition->first.pattern->repeater->patterns[1] == entry.pattern) {
    held_.push_back(std::move(repetition->second));
    trace_.push_back(std::move(repetition->first));
  } else if (was_idle && entry.pattern->chains.empty()) {
    is_wanted ? finder_.add(std::move(entry)) : finder_.note(Gap::chain);
    if (ends_trace) finder_.note(Gap::result);
    return device_.launch(caller, launch);
  }
  if (!can_hold(launch, entry)) {
    finish();
    return device_.launch(caller, launch);
  }
  held_.emplace_back(launch, is_wanted);
  trace_.push_back(std::move(entry));
  if (Listener* listener = runtime_.options().listener) listener->held(launch.kernel.site);
  ends_trace ? issue_for_results() : advance(Gap::none);
}

/// The host says nothing before it uses a scalar by its name, and could not be told of a fault in time.
bool LaunchWindow::can_hold(const Launch& launch, const TraceEntry& entry) {
  constexpr std::uint64_t largest_scalar = 16;
  if (!shares_memory_) return true;
  const LaunchSummary& summary = patterns_.summary_of(*entry.pattern);
  std::size_t scalars = 0;
  for (std::size_t index = 0; index < summary.uses.size(); ++index) {
    if (summary.uses[index] != LaunchSummary::Use::none &&
        launch.arguments[index].pointer.bounds->size <= largest_scalar)
      ++scalars;
  }
  return summary.cannot_fault && scalars <= summary.results.size() &&
         std::ranges::all_of(summary.results,
                             [&](std::uint32_t index) {
                               return launch.arguments[index].pointer.bounds->size <= largest_scalar;
                             }) &&
         summary.results.empty() != launch.kernel.reduces_across_gangs;
}

bool LaunchWindow::uses(const Bounds& bytes) const {
  return !is_idle() && std::ranges::any_of(blocks_, [&](const Bounds& block) {
    return block.base < bytes.base + bytes.size && bytes.base < block.base + block.size;
  });
}

void LaunchWindow::prepare_repetition(const Launch& launch, const TraceEntry& entry) {
  const Chain* chain = entry.pattern->repeater;
  // An echo that it reads may be written anew before the repetition is done with.
  if (chain == nullptr || is_given_up(*chain) || launch.reads_results) return;
  if (spare_slot_ == nullptr) {
    constexpr std::uint64_t bytes = sizeof(Value);
    own_slot_.begin(reinterpret_cast<Address>(&own_result_), bytes, Origin::device, nullptr);
    spare_slot_ = shares_memory_ ? &own_slot_ : device_.borrow_slot();
  }
  std::optional<TraceEntry> again =
      spare_slot_ != nullptr ? repetition_of(entry, spare_slot_->base) : std::nullopt;
  if (!again) return;
  const std::uint32_t result = entry.pattern->summary->results[0];
  if (entry.pattern->arguments[result].value != 0) return;
  Held& held = repetition_.emplace(std::move(*again), Held(launch, true)).second;
  held.arguments.set_pointer(result, spare_slot_->base, *spare_slot_);
}

/// A block is known by where it begins, so one whose bounds have changed would pass for another.
bool LaunchWindow::note_blocks(const Launch& launch, const TraceEntry& entry) {
  for (std::size_t index = 0; index < launch.arguments.size(); ++index) {
    if (launch.kernel.arguments[index] != Scalar::ptr) continue;
    // The host may go on using a struct whose members have become arguments.
    if (const auto& summary = entry.pattern->summary;
        shares_memory_ && summary && summary->uses[index] == LaunchSummary::Use::none)
      continue;
    const LaunchPattern::Argument& argument = entry.pattern->arguments[index];
    const Bounds block{entry.blocks[index],
                       argument.slides ? argument.block_bytes : launch.arguments[index].pointer.bounds->size};
    const auto known = std::ranges::find_if(blocks_, [&](const Bounds& other) {
      return other.base == block.base ||
             (other.base < block.base + block.size && block.base < other.base + other.size);
    });
    if (known == blocks_.end()) {
      blocks_.push_back(block);
    } else if (known->base != block.base || known->size != block.size) {
      return false;
    }
  }
  return blocks_.size() <= most_blocks_in_use;
}

bool LaunchWindow::is_given_up(const Chain& chain) const {
  return std::isinf(chain.gain) || (!fuser_.is_eager() && chain.gain < -most_loss * chain.fusion->seconds);
}

/// Whether it is sure to use no array that is away. Without checks, code does not tell if it follows
/// pointers.
bool LaunchWindow::is_unaffected(const Launch& launch) const {
  if (!trace_.empty() || debt_ || launch.code.looks_up_pointers || launch.needs_much_memory() ||
      (!fuser_.has_checks() && !is_idle()))
    return false;
  for (std::size_t index = 0; index < launch.arguments.size(); ++index) {
    const Bounds* block =
        launch.kernel.arguments[index] == Scalar::ptr ? launch.arguments[index].pointer.bounds : &no_bounds;
    if (buffers_.is_any_away(block->base, block->size)) return false;
  }
  return true;
}

void LaunchWindow::issue_for_results() {
  advance(Gap::result);
  finder_.note(Gap::result);
}

/// A scalar that a clause copies in and out at each step is like a result.
void LaunchWindow::before_transfer(std::span<const Piece> pieces, Queue queue) {
  constexpr std::uint64_t largest_scalars = 512;
  if (queue != queue_ || pieces.size() != 1 || pieces[0].size > largest_scalars) return finish();
  const Piece& piece = pieces[0];
  if (repetition_ && repetition_->second.arguments.reaches(piece.device, piece.size)) repetition_.reset();
  const auto is_hidden = [&](const TraceEntry& entry) {
    return !patterns_.summary_of(*entry.pattern).is_self_contained;
  };
  if (std::ranges::any_of(trace_, is_hidden) || std::ranges::any_of(held_, [&](const Held& held) {
        return held.arguments.reaches(piece.device, piece.size);
      })) {
    issue_for_results();
  } else if (trace_.empty() && finder_.has_just_used(piece.block)) {
    finder_.note(Gap::result);
  }
  const auto has_piece = [&](const std::pair<Address, Address>& array) {
    return array.first < piece.device + piece.size && piece.device < array.second;
  };
  if (debt_ && std::ranges::any_of(debt_->homes, has_piece)) return finish();
  buffers_.bring_home(piece.device, piece.size);
}

void LaunchWindow::finish() {
  repetition_.reset();
  if (!is_idle()) {
    advance(Gap::end);
    std::ignore = settle_debt(true);
    buffers_.bring_home();
    buffers_.note_end();
  }
  finder_.note(Gap::end);
}

void LaunchWindow::advance(Gap gap) {
  // To make room the device would fetch data, which the launches here have yet to write.
  const Watches::DeviceCall in_device(runtime_.memory().watches);
  while (!trace_.empty()) {
    const bool may_hold = gap == Gap::none && trace_.size() < most_held_launches;
    if (!settle_debt(!may_hold)) return;
    Chain* longest = nullptr;
    for (Chain* chain : trace_[0].pattern->chains) {
      if (is_given_up(*chain)) continue;
      const std::size_t matched = matched_length(*chain);
      if (matched < chain->launches.size() && matched == trace_.size() && may_hold) return;
      if (matched == chain->launches.size() && (longest == nullptr || matched > longest->launches.size()))
        longest = chain;
    }
    if (longest == nullptr) {
      issue_first();
    } else if (!try_chain(*longest, may_hold ? Gap::none : std::max(gap, Gap::result))) {
      return;
    }
  }
}

/// Gives false if it is too soon to tell.
bool LaunchWindow::settle_debt(bool must) {
  if (!debt_) return true;
  bool is_due = false, is_open = false;
  for (const BlockStores& stores : debt_->owed_stores) {
    const BlockStores::Fate fate = stores.fate(trace_, patterns_);
    is_due |= fate == BlockStores::Fate::live;
    is_open |= fate == BlockStores::Fate::unknown;
  }
  if (is_open && !is_due && !must) return false;
  FusedLaunch fused = std::move(*debt_);
  debt_.reset();
  if (!is_due && !is_open) return true;
  fused.chain->gain -= 2 * fused.chain->fusion->seconds;
  issue(fused, fused.owed, false);
  return true;
}

std::size_t LaunchWindow::matched_length(const Chain& chain) {
  std::vector<Address>& blocks = matched_blocks_;
  blocks.assign(1, 0);
  for (std::size_t k = 0; k < std::min(trace_.size(), chain.launches.size()); ++k) {
    if (trace_[k].pattern != chain.patterns[k]) return k;
    for (std::size_t index = 0; const Address block : trace_[k].blocks) {
      const std::uint32_t number = chain.launches[k].blocks[index++];
      if (number == blocks.size() && std::ranges::count(blocks, block) == 0) blocks.push_back(block);
      if (number >= blocks.size() || blocks[number] != block) return k;
    }
  }
  return std::min(trace_.size(), chain.launches.size());
}

/// Gives false if the next launches may yet show that a store can be left out.
bool LaunchWindow::try_chain(Chain& chain, Gap gap) {
  const Fusion& fusion = *chain.fusion;
  const auto own = std::span<const TraceEntry>(trace_).first(chain.launches.size()),
             later = std::span<const TraceEntry>(trace_).subspan(own.size());
  std::ignore = matched_length(chain);
  const std::vector<Address>& blocks = matched_blocks_;
  FusedLaunch fused{&chain, KeptArguments(0)};
  fused.homes.reserve(fusion.arrays.size());
  fused.pairs.reserve(fusion.arrays.size());
  std::uint64_t stored = 0;
  for (std::size_t number = 0; number < fusion.arrays.size(); ++number) {
    const std::uint32_t block = fusion.arrays[number].block;
    BlockStores stores(blocks[block], own.first(chain.dead[block] ? own.size() : 0));
    const BlockStores::Fate fate = stores.fate(later, patterns_);
    if (fate == BlockStores::Fate::unknown && gap == Gap::none) return false;
    if (fate == BlockStores::Fate::unknown && gap == Gap::result && fusion.keeps_inputs && later.empty()) {
      fused.owed |= 1ULL << number;
      fused.owed_stores.push_back(std::move(stores));
    } else if (fate != BlockStores::Fate::dead) {
      stored |= 1ULL << number;
    }
  }
  for (const Fusion::Array& array : fusion.arrays) {
    const Address home = blocks[array.block] + array.offset;
    fused.homes.emplace_back(home, home + array.bytes);
    fused.pairs.push_back(array.moves ? buffers_.pair_for(home, array.bytes, fusion.kernel().site) : nullptr);
    if (array.moves && fused.pairs.back() == nullptr) {
      chain.gain -= fusion.seconds;
      issue_first();
      return true;
    }
  }
  if (!chain.code) compile(chain);
  bind_arguments(fused);
  drop(own.size());
  finder_.note(Gap::chain);
  chain.gain = std::min(chain.gain + chain.unfused_seconds - fusion.seconds, 4 * most_loss * fusion.seconds);
  issue(fused, stored, true);
  if (fused.owed != 0) debt_ = std::move(fused);
  return true;
}

void LaunchWindow::bind_arguments(FusedLaunch& fused) {
  using Kind = Fusion::Argument::Kind;
  const Fusion& fusion = *fused.chain->fusion;
  KeptArguments& arguments = fused.arguments = KeptArguments(fusion.arguments.size());
  for (std::size_t index = 0; index < fusion.arguments.size(); ++index) {
    const auto [kind, number, argument] = fusion.arguments[index];
    if (kind == Kind::array || kind == Kind::destination) {
      const Fusion::Array& array = fusion.arrays[number];
      const Address start = kind == Kind::array ? buffers_.locate(fused.homes[number].first, array.bytes)
                                                : fused.pairs[number]->other();
      arguments.set_pointer(index, start, {start, array.bytes, array.bytes});
    } else if (kind == Kind::rows) {
      arguments.values[index].integer = fused.chain->grid.rows;
    } else if (kind == Kind::forwarded) {
      const Value& value = arguments.values[index] = held_[number].arguments.values[argument];
      if (fusion.kernel().arguments[index] != Scalar::ptr) continue;
      const Bounds& block = *value.pointer.bounds;
      buffers_.bring_home(block.base, block.size);
      arguments.set_pointer(index, value.pointer.address, block);
    }
  }
}

void LaunchWindow::issue(FusedLaunch& fused, std::uint64_t stored, bool reduces) {
  Chain& chain = *fused.chain;
  const Fusion& fusion = *chain.fusion;
  for (std::size_t index = 0; index < fusion.arguments.size(); ++index) {
    if (fusion.arguments[index].kind == Fusion::Argument::Kind::stored)
      fused.arguments.values[index].integer = static_cast<std::int64_t>(stored);
    if (fusion.arguments[index].kind == Fusion::Argument::Kind::reduces)
      fused.arguments.values[index].integer = reduces ? 1 : 0;
  }
  device_.launch(*caller_, {.kernel = fusion.kernel(),
                            .variant = fusion.variant,
                            .code = chain.code.value(),
                            .grid = {chain.grid.gangs, 1, 1},
                            .arguments = fused.arguments.values,
                            .queue = queue_,
                            .parts = chain.parts});
  for (std::size_t number = 0; number < fused.pairs.size(); ++number) {
    SecondBuffers::Pair* pair = fused.pairs[number];
    if (pair == nullptr || (stored >> number & 1) == 0) continue;
    pair->is_away = !pair->is_away;
    pair->gain = &chain.gain;
  }
}

void LaunchWindow::issue_first() {
  Held held = std::move(held_.front());
  TraceEntry entry = std::move(trace_.front());

  drop(1);
  const KernelInfo& kernel = *entry.pattern->kernel;
  const LaunchSummary* summary = buffers_.is_any_away() ? &patterns_.summary_of(*entry.pattern) : nullptr;
  if (summary != nullptr && !summary->is_self_contained) buffers_.bring_home();
  for (std::size_t index = 0; summary != nullptr && index < kernel.arguments.size(); ++index) {
    if (kernel.arguments[index] != Scalar::ptr) continue;
    const Pointer pointer = held.arguments.values[index].pointer;
    const Bounds block = *pointer.bounds;
    // A fault would name the block by its address.
    if (!summary->cannot_fault) buffers_.bring_home(block.base, block.size);
    const Address base = buffers_.locate(block.base, block.size);
    held.arguments.set_pointer(index, pointer.address - block.base + base,
                               {base, block.size, block.writable_size});
  }
  if (Chain* chain = entry.pattern->repeater;
      chain != nullptr && spare_slot_ != nullptr && std::ranges::count(entry.blocks, spare_slot_->base) != 0)
    chain->gain -= chain->fusion->seconds;
  held.is_wanted ? finder_.add(std::move(entry)) : finder_.note(Gap::chain);
  device_.launch(*caller_, {kernel, held.variant, *held.code, held.grid, held.arguments.values, queue_});
}

void LaunchWindow::drop(std::size_t count) {
  const auto drop_from = [&](auto& list) {
    list.erase(list.begin(), list.begin() + static_cast<std::ptrdiff_t>(count));
  };
  drop_from(trace_);
  drop_from(held_);
}

void LaunchWindow::compile(Chain& chain) {
  Fusion& fusion = *chain.fusion;
  chain.gain = -HUGE_VAL;  // Should this fail, it is not tried again.
  const KernelCode& code = chain.code.emplace(fuser_.compile(fusion, device_.properties().architecture));
  chain.grid = fusion.grid(device_.resident_gangs(fusion.kernel(), fusion.variant, code));
  chain.gain = 0;
  finder_.remark_on(chain);
}

void LaunchWindow::adopt_chains() {
  for (Chain* chain : finder_.take_due()) {
    chain->patterns[0]->chains.push_back(chain);
    if (chain->repeats) chain->patterns[0]->repeater = chain;
    starters_.push_back(chain->patterns[0]);
  }
}

}  // namespace accsh::runtime
