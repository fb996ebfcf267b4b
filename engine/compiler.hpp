// Takes source text through the reader, the analyzer and the planner, as one transaction.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "engine/callers.hpp"
#include "engine/files.hpp"
#include "engine/stale_code.hpp"
#include "engine/tooling.hpp"
#include "grammar/reader.hpp"
#include "plan/planner.hpp"
#include "sema/analyzer.hpp"
#include "stdlib/library.hpp"

namespace accsh::engine {

/// What a compilation leaves to be run.
struct Compiled {
  std::vector<ir::Function*> start_up;
  const ir::Function* main = nullptr;         ///< Only if this compilation defined it.
  std::vector<ir::Variable*> globals;         ///< Those that have no memory yet.
  std::vector<ir::Variable*> reinitialized;   ///< Older ones that get a new initial value.
  std::vector<sema::NativeVariable> natives;  ///< Those of `globals` whose memory a native library has.
};

/// What came of compiling an entry of the REPL. There is nothing to run if the reply wants more.
struct CompiledEntry {
  Compiled compiled;
  Reply reply;
};

/// Its members throw `Error`, and then leave the program meaning what it meant.
class Compiler {
 public:
  Compiler(Sources& sources, const stdlib::Library& library, ir::NativeLinker* natives,
           const Options& options, const Instruments& instruments, std::function<bool()> is_for_gpu,
           std::function<bool()> shares_memory);

  /// The last source goes on in the scope that lasts; each of the others has its own.
  Compiled compile(std::span<const Source> sources);

  /// An entry of the REPL.
  CompiledEntry compile_entry(std::string text, Patience patience);

  /// See `Tooling`.
  std::string preprocess(const Source& source, bool marks_lines);
  Summary check_alone(const Source& source);

  /// Undoes the latest compilation, of which nothing has run.
  void roll_back();

  /// Plans every function anew, and lets go of the start-up functions that have had their run.
  void replan();

  /// Takes a function that nothing names out of the program.
  void remove(ir::Function& function);
  [[nodiscard]] bool has_mostly_dead_plans() const { return planner_.is_mostly_forgotten(); }

  // For the collector. `sweep` frees all that is not marked; no code may be left that was made of it.
  void trace(ir::Tracer& tracer);
  void sweep(const ir::Tracer& tracer);

  /// How many objects the program and its plans hold.
  [[nodiscard]] std::size_t size() const { return program_.arena.size() + planner_.size(); }

  /// The program's macros.
  [[nodiscard]] std::vector<std::string> macro_names() const { return reader_.macro_names(); }

  /// Those of the current plans.
  [[nodiscard]] std::vector<plan::Remark> remarks() const { return planner_.remarks(program_.functions); }

  [[nodiscard]] plan::Pipeline& pipeline() { return pipeline_; }
  [[nodiscard]] ir::Program& program() { return program_; }
  [[nodiscard]] sema::Analyzer& analyzer() { return analyzer_; }
  [[nodiscard]] std::vector<const KernelInfo*> kernels() const { return planner_.kernels(); }

  [[nodiscard]] bool has_kernels() const { return planner_.has_kernels(); }

  /// What has become so since the last call.
  [[nodiscard]] StaleCode take_stale_code() { return std::exchange(stale_, {}); }

  /// Called before each compilation, when nothing of an earlier one can be undone any more.
  std::function<void()> on_idle = [] {};

 private:
  /// One compilation under way.
  struct Job {
    std::uint32_t first_file = 0;
    Diagnostics diagnostics;
    std::vector<plan::Remark> remarks;
    bool has_replanned = false;
    std::size_t found_before_plan = 0;  ///< Of the diagnostics.
  };

  /// The numbers of a file's text and of the last that it included.
  struct Load {
    std::uint32_t first_file, last_file;
  };

  std::uint32_t add_source(const Source& source);
  grammar::Reader make_reader();
  grammar::Reader reader_for(const Source& source);
  void conclude(const Job& job) const;
  Compiled finish(Job& job, std::optional<Compiled> compiled);
  std::optional<Compiled> translate(Job& job, std::span<const sema::Input> inputs);
  std::optional<Compiled> analyze_and_plan(Job& job, std::span<const sema::Input> inputs);
  static grammar::Reading read(grammar::Reader& reader, std::uint32_t file, Job& job,
                               grammar::Mode mode = grammar::Mode::file);
  void plan_and_verify(Job& job, const sema::Addition& addition);
  void forget(ir::Function& function);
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
  plan::Pipeline pipeline_;
  plan::Planner planner_;
  Callers callers_;
  std::vector<ir::Function*> start_ups_;  ///< Those of earlier compilations that still have their bodies.
  std::map<std::string, Load> loads_;     ///< The latest of each file.
  StaleCode stale_;
};

}  // namespace accsh::engine
