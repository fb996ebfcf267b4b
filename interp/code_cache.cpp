#include "interp/code_cache.hpp"

#include <algorithm>
#include "interp/compiler.hpp"
#include "interp/tiers.hpp"
#include "support/native_thread.hpp"
#include "support/offload.hpp"

namespace accsh::interp {

Code& CodeCache::code_of(const ir::Function& function) {
  const std::scoped_lock lock(codes_mutex_);
  if (const auto known = codes_.find(&function); known != codes_.end()) return known->second;
  const ir::Function& run = options_.instrument ? options_.instrument(function, arena_) : function;
  return codes_.try_emplace(&function, run).first->second;
}

Code* CodeCache::code_at(runtime::Address address, const OutsideCall& call) {
  constexpr std::size_t most_targets = 4;
  const std::uint64_t index = (address - function_address(0)) / (function_address(1) - function_address(0));
  if (index >= program_.functions.size()) return nullptr;
  const ir::Function& function = *program_.functions[index];
  if (address != function_address(function.index) || function.signature != call.signature) return nullptr;
  if (options_.optimizer != nullptr) {
    const std::scoped_lock lock(codes_mutex_);
    std::vector<std::uint32_t>& seen = targets_[call.site];
    if (seen.size() < most_targets && std::ranges::count(seen, function.index) == 0)
      seen.push_back(function.index);
  }
  return find_interpreted(function);
}

const Instruction* CodeCache::prepare(Code& code, runtime::Runtime& runtime) {
  if (const Instruction* entry = code.entry.load(std::memory_order_acquire)) return entry;
  const std::scoped_lock lock(compile_mutex_);
  if (code.entry == nullptr) {
    on_large_stack([&] {
      compile(code, {runtime, options_, [this](const auto& callee) { return find_interpreted(callee); }});
    });
  }
  return code.entry;
}

Code* CodeCache::find_interpreted(const ir::Function& function) {
  return function.is_defined ? &code_of(function) : nullptr;
}

void CodeCache::forget(const ir::Function& function) {
  const std::scoped_lock lock(codes_mutex_);
  const auto code = codes_.extract(&function);
  if (!code) return;
  for (const OutsideCall& call : code.mapped().calls) targets_.erase(call.site);
}

void CodeCache::heat_up(Code& code, HotSpot& spot) {
  const std::scoped_lock lock(tiers_mutex_);
  interp::heat_up(code, spot, options_, *this);
}

// A loop that becomes hot has made some tens of thousands of turns.
bool CodeCache::is_called_often(std::uint32_t function) const {
  constexpr std::int64_t often = 1000;
  const std::scoped_lock lock(codes_mutex_);
  const auto found = codes_.find(program_.functions[function]);
  if (found == codes_.end() || found->second.entry == nullptr) return false;
  const HotSpot& entry = found->second.spots.front();
  return entry.turns() >= options_.compile_after.value_or(often);
}

std::vector<std::uint32_t> CodeCache::targets_of(const Site* call) const {
  const std::scoped_lock lock(codes_mutex_);
  const auto found = targets_.find(call);
  return found != targets_.end() ? found->second : std::vector<std::uint32_t>();
}

}  // namespace accsh::interp
