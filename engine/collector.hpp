// Frees what earlier sources have left behind, so that an engine can reload scripts for ever.
#pragma once

#include <cstdint>
#include <set>

#include "engine/back_ends.hpp"
#include "engine/compiler.hpp"

namespace accsh::stdlib::native {
class Bridge;
}

namespace accsh::engine {

/// Marks and sweeps the IR. What has a name lives, and so does a function or a global that the script's
/// memory holds the address of, such as an old string literal. With the rest go its plans, code, kernels,
/// memory, device copies and source text.
class Collector {
 public:
  Collector(Sources& sources, Compiler& compiler, BackEnds& back_ends, runtime::Runtime& runtime,
            const stdlib::Library& library, stdlib::native::Bridge* natives)
      : sources_(sources),
        compiler_(compiler),
        back_ends_(back_ends),
        runtime_(runtime),
        library_(library),
        natives_(natives) {}

  /// Whether the engine has grown enough to repay a collection.
  [[nodiscard]] bool is_due();

  /// For a function that the host program holds.
  void keep(const ir::Function& function) { kept_.insert(function.index); }

  /// No script may be running, and no work be queued.
  void collect();

 private:
  [[nodiscard]] std::uint64_t weight() const;
  void mark_roots(ir::Tracer& tracer);
  void copy_sites(ir::Tracer& tracer);
  void remove_unmarked(const ir::Tracer& tracer);

  Sources& sources_;
  Compiler& compiler_;
  BackEnds& back_ends_;
  runtime::Runtime& runtime_;
  const stdlib::Library& library_;
  stdlib::native::Bridge* natives_;
  std::set<std::uint32_t> kept_;
  std::uint64_t live_code_ = 0;     ///< The weight of the program and its text, after the last collection.
  std::uint64_t least_weight_ = 0;  ///< Since the last collection.
};

}  // namespace accsh::engine
