#include "interp/tiers.hpp"

#include <fmt/core.h>
#include <algorithm>

#include "interp/fragments.hpp"
#include "support/native_thread.hpp"

namespace accsh::interp {
namespace {

/// In instructions that the interpreter runs. LLVM takes about five times as long: 5 ms for a module, 10 ms
/// for a loop that it versions, vectorises and unrolls, and 0.1 ms for what was one instruction.
std::int64_t budget_of(const HotSpot& spot) {
  constexpr std::int64_t for_module = 1'000'000, for_loop = 2'000'000, for_instruction = 20'000;
  return for_module + for_loop * spot.loops + for_instruction * spot.size;
}

/// Code that is in the cache takes so much less time to get.
constexpr std::int64_t saving_by_cache = 16;

std::string name_of(const Code& code, const HotSpot& spot) {
  return fmt::format("{} {} {} {} {}", code.function.name, code.function.where.line, code.instructions.size(),
                     spot.first, spot.size);
}

void set_turns_left(HotSpot& spot, std::int64_t turns) {
  spot.granted = spot.turns() + turns;
  spot.left = turns;
}

/// The instructions that were run in a spot, and in those inside it that are still interpreted.
std::int64_t work_in(const Code& code, const HotSpot& spot) {
  std::int64_t work = 0;
  for (std::size_t index = spot.first; index < spot.end; ++index) {
    const HotSpot& part = code.spots[index];
    if (part.entry == nullptr) work += part.turns() * part.weight;
  }
  return work;
}

/// The outermost spot around this one that comes round again, and is nearly hot by what runs in it.
HotSpot* find_wider(const Code& code, const HotSpot& spot) {
  constexpr std::int64_t nearly = 3;
  HotSpot* wider = nullptr;
  for (HotSpot* outer = spot.outer; outer != nullptr; outer = outer->outer) {
    if (outer->turns() >= 2 && nearly * work_in(code, *outer) >= budget_of(*outer)) wider = outer;
  }
  return wider;
}

/// A GPU is idle while its host interprets.
bool is_hurried(const HotSpot& spot, const Options& options) {
  constexpr std::int64_t largest_hurried = 1000;
  return spot.size <= largest_hurried && options.optimizer->is_feeding_gpu();
}

/// Makes the outermost spot due that an earlier run has compiled, of this one and those around it.
void recall_earlier_run(const Code& code, HotSpot& spot, const Optimizer& optimizer) {
  HotSpot* hot = nullptr;
  for (HotSpot* each = &spot; each != nullptr; each = each->outer) {
    if (optimizer.was_hot(name_of(code, *each))) hot = each;
  }
  set_turns_left(spot, (saving_by_cache - 1) * spot.turns());
  if (hot == nullptr) return;
  hot->is_due = true;
  set_turns_left(*hot, 0);
}

}  // namespace

void grant_turns(Code& code, const Options& options) {
  for (HotSpot& spot : code.spots) {
    set_turns_left(spot, options.compile_after.value_or(budget_of(spot) / spot.weight / saving_by_cache));
    spot.is_due = options.compile_after.has_value();
  }
}

void heat_up(Code& code, HotSpot& spot, const Options& options, const runtime::Profile& profile) {
  if (spot.entry == nullptr && spot.left <= 0 && !spot.is_due && !std::exchange(spot.has_asked, true) &&
      !is_hurried(spot, options))
    recall_earlier_run(code, spot, *options.optimizer);
  if (spot.entry != nullptr || spot.left > 0) return;
  if (HotSpot* wider = spot.is_due ? nullptr : find_wider(code, spot)) {
    wider->is_due = spot.is_due = true;
    set_turns_left(*wider, 0);
    set_turns_left(spot, spot.turns());
    return;
  }
  runtime::NativeCode native;
  on_large_stack([&] {
    native = spot.stmt == nullptr ? options.optimizer->compile(code.function, profile)
                                  : options.optimizer->compile(make_fragment(code, spot), profile);
  });
  if (!options.compile_after) options.optimizer->note_hot(name_of(code, spot));
  spot.native_code = std::move(native.owner);
  spot.entry.store(native.entry, std::memory_order_release);
}

}  // namespace accsh::interp
