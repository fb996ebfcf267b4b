#include "interp/code_cache.hpp"

#include "interp/compiler.hpp"
#include "support/native_thread.hpp"
#include "support/offload.hpp"

namespace accsh::interp {

Code& CodeCache::code_of(const ir::Function& function) {
  const std::scoped_lock lock(codes_mutex_);
  if (const auto known = codes_.find(&function); known != codes_.end()) return known->second;
  const ir::Function& run = options_.instrument ? options_.instrument(function, arena_) : function;
  return codes_.try_emplace(&function, run).first->second;
}

Code* CodeCache::code_at(runtime::Address address, const Signature& signature) {
  const std::uint64_t index = (address - function_address(0)) / (function_address(1) - function_address(0));
  if (index >= program_.functions.size()) return nullptr;
  const ir::Function& function = *program_.functions[index];
  if (address != function_address(function.index) || function.signature != signature) return nullptr;
  return find_interpreted(function);
}

const Instruction* CodeCache::prepare(Code& code, runtime::Runtime& runtime) {
  if (const Instruction* entry = code.entry.load(std::memory_order_acquire)) return entry;
  const std::scoped_lock lock(compile_mutex_);
  if (code.entry == nullptr) {
    on_large_stack([&] {
      compile(code,
              {runtime, options_.unchecked, [this](const auto& callee) { return find_interpreted(callee); }});
    });
  }
  return code.entry;
}

Code* CodeCache::find_interpreted(const ir::Function& function) {
  const bool runs_here = options_.is_interpreted ? options_.is_interpreted(function) : function.is_defined;
  return runs_here ? &code_of(function) : nullptr;
}

}  // namespace accsh::interp
