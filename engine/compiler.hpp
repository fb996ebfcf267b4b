// Takes source text through the reader, the analyzer and the planner, as one transaction.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "engine/files.hpp"
#include "engine/tooling.hpp"
#include "grammar/reader.hpp"
#include "plan/planner.hpp"
#include "sema/analyzer.hpp"
#include "stdlib/library.hpp"

namespace accsh::engine {

/// What a compilation leaves to be run.
struct Compiled {
  std::vector<ir::Function*> start_up;
  const ir::Function* main = nullptr;  ///< Only if this compilation defined it.
};

/// Its members throw `Error`, and then leave the program meaning what it meant.
class Compiler {
 public:
  Compiler(Sources& sources, const stdlib::Library& library, const Options& options,
           const Instruments& instruments, std::function<bool()> is_for_gpu);

  /// The last source goes on in the scope that lasts; each of the others has its own.
  Compiled compile(std::span<const Source> sources);

  /// An entry of the REPL. Gives nothing if the text stops short and `may_continue`.
  std::optional<Compiled> compile_entry(std::string text, bool may_continue);

  [[nodiscard]] const ir::Program& program() const { return program_; }
  [[nodiscard]] std::vector<const KernelInfo*> kernels() const { return planner_.kernels(); }

  /// Goes up whenever code that was made for the program's functions becomes stale.
  [[nodiscard]] std::uint64_t revision() const { return revision_; }

 private:
  /// One compilation under way.
  struct Job {
    std::uint32_t first_file = 0;
    Diagnostics diagnostics;
    std::vector<plan::Remark> remarks;
    bool has_replanned = false;
  };

  std::uint32_t add_source(const Source& source);
  grammar::Reader make_reader();
  Compiled finish(Job& job, std::span<const sema::Input> inputs);
  std::optional<Compiled> translate(Job& job, std::span<const sema::Input> inputs);
  void plan_and_verify(Job& job, std::span<ir::Function* const> fresh);
  void forget_plans();
  void report(const Job& job) const;

  Sources& sources_;
  const stdlib::Library& library_;
  const Options& options_;
  const Instruments& instruments_;
  Files files_;
  ir::Program program_;
  grammar::Reader reader_;
  sema::Analyzer analyzer_;
  plan::Planner planner_;
  std::uint64_t revision_ = 0;
};

}  // namespace accsh::engine
