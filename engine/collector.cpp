#include "engine/collector.hpp"

#include <algorithm>
#include <cstring>
#include <unordered_map>

#include "ir/function_at.hpp"
#include "runtime/offload.hpp"
#include "stdlib/native/bridge.hpp"

namespace accsh::engine {
namespace {

using runtime::Address;
using runtime::Allocation;
using runtime::Origin;

// Rough bytes, with what hangs from each: statements, expressions and code.
constexpr std::uint64_t weight_of_object = 256;
constexpr std::uint64_t weight_of_character = 8;

// A collection reads all that lives, so it waits for garbage in proportion.
constexpr std::uint64_t least_garbage = 512 << 10;
constexpr std::uint64_t live_bytes_for_one_of_garbage = 32, live_code_for_one_of_garbage = 2;

/// Marks the functions and globals whose addresses lie in the script's memory. Any aligned word may be one.
class Scan {
 public:
  Scan(const ir::Program& program, runtime::Runtime& runtime, ir::Tracer& tracer)
      : program_(program), memory_(runtime.memory()), tracer_(tracer) {
    for (const ir::Variable* global : program.globals) {
      const Allocation* object =
          global != &program.no_global ? allocation_of(runtime.global(global->index)) : nullptr;
      if (object != nullptr && object->origin == Origin::global) unread_.emplace(object, global);
    }
  }

  void run() {
    const auto is_in_doubt = [&](const auto* entity) {
      return entity->is_address_taken && !tracer_.has(entity);
    };
    if (std::ranges::none_of(program_.functions, is_in_doubt) &&
        std::ranges::none_of(program_.globals, is_in_doubt))
      return;
    // The host program's memory may be gone by now.
    memory_.for_each_record([&](const Allocation& object) {
      if (object.is_live && object.origin != Origin::global && object.origin != Origin::foreign) read(object);
    });
    while (read_marked_globals()) continue;
  }

 private:
  /// Gives whether there were any that had not been read.
  bool read_marked_globals() {
    tracer_.finish();
    std::vector<const runtime::Bounds*> marked;
    for (const auto& [object, global] : unread_) {
      if (tracer_.has(global)) marked.push_back(object);
    }
    for (const runtime::Bounds* object : marked) {
      unread_.erase(object);
      read(*object);
    }
    return !marked.empty();
  }

  void read(const runtime::Bounds& object) {
    for (std::uint64_t offset = 0; offset + sizeof(Address) <= object.size; offset += sizeof(Address)) {
      Address word = 0;
      std::memcpy(&word, reinterpret_cast<const void*>(object.base + offset), sizeof word);
      if (word >> runtime::PageTable::address_bits != 0) {
        tracer_.mark(function_at(program_, word));
      } else if (word >= runtime::PageTable::page_size) {
        const auto found = unread_.find(memory_.look_up(word, runtime::Side::host));
        if (found != unread_.end()) tracer_.mark(found->second);
      }
    }
  }

  const ir::Program& program_;
  runtime::Memory& memory_;
  ir::Tracer& tracer_;
  std::unordered_map<const runtime::Bounds*, const ir::Variable*> unread_;
};

}  // namespace

std::uint64_t Collector::weight() const {
  return compiler_.size() * weight_of_object + sources_.bytes() * weight_of_character +
         runtime_.memory().used_bytes(runtime::Side::host);
}

bool Collector::is_due() {
  least_weight_ = std::min(least_weight_, weight());
  return weight() - least_weight_ >= std::max({least_garbage, least_weight_ / live_bytes_for_one_of_garbage,
                                               live_code_ / live_code_for_one_of_garbage});
}

void Collector::collect() {
  ir::Tracer tracer;
  mark_roots(tracer);
  Scan(compiler_.program(), runtime_, tracer).run();
  remove_unmarked(tracer);
  copy_sites(tracer);

  compiler_.sweep(tracer);
  const auto is_needed = [&](std::uint32_t file) { return tracer.has_file(file); };
  runtime_.keep_sites(is_needed);
  sources_.keep_only(is_needed);
  least_weight_ = weight();
  live_code_ = compiler_.size() * weight_of_object + sources_.bytes() * weight_of_character;
}

void Collector::mark_roots(ir::Tracer& tracer) {
  compiler_.trace(tracer);
  for (const stdlib::ExitHandler& handler : library_.exit_handlers()) {
    tracer.mark(function_at(compiler_.program(), handler.function));
    tracer.mark(handler.site);
  }
  for (const std::uint32_t index : kept_) tracer.mark(compiler_.program().functions[index]);
  if (natives_ != nullptr) {
    for (const std::uint32_t index : natives_->callbacks()) tracer.mark(compiler_.program().functions[index]);
  }
  tracer.finish();
}

void Collector::remove_unmarked(const ir::Tracer& tracer) {
  ir::Program& program = compiler_.program();
  bool has_unknown_users = false;  // A kernel holds copies of all that a pointer may lead to.
  for (ir::Function* function : program.functions) {
    if (function == &program.no_function || function->is_outlined || tracer.has(function)) continue;
    has_unknown_users |= function->is_address_taken;
    compiler_.remove(*function);
  }
  if (has_unknown_users || compiler_.has_mostly_dead_plans()) compiler_.replan();
  back_ends_.catch_up(compiler_.take_stale_code());

  for (const ir::Variable* global : program.globals) {
    if (global == &program.no_global || tracer.has(global)) continue;
    runtime_.end_global(global->index);
    program.remove(*global);
  }
}

/// Data outlives the code that made it, so it gets copies of that code's sites. Live data keeps their text
/// too.
void Collector::copy_sites(ir::Tracer& tracer) {
  std::unordered_map<const Site*, const Site*> copies;
  const auto copy = [&](const Site*& site) {
    if (site == nullptr) return;
    const auto [entry, is_new] = copies.try_emplace(site);
    if (is_new && (!site->where || tracer.has_file(site->where.file)))
      entry->second = runtime_.site(site->where, site->name);
    site = entry->second;
  };
  const auto keep_text = [&](const Site* site) {
    if (site != nullptr) tracer.mark(site->where);
  };
  runtime_.offload().for_each_site(keep_text);
  runtime_.memory().for_each_record([&](const Allocation& object) {
    if (object.is_live) keep_text(object.site);
  });
  runtime_.offload().for_each_site(copy);
  runtime_.memory().for_each_record([&](Allocation& object) {
    copy(object.site);
    if (object.origin == Origin::heap && !object.is_live) copy(object.freed_at);
  });
}

}  // namespace accsh::engine
