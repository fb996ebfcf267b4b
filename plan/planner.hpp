// Turns the directives of a linked program into kernels and calls to the runtime.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "ir/program.hpp"
#include "plan/passes.hpp"
#include "support/diagnostic.hpp"

namespace accsh::plan {

struct Options {
  const Pipeline* pipeline = nullptr;   ///< It outlives the plans.
  bool is_sequential = false;           ///< One thread runs each region.
  bool strict = false;                  ///< An inference that OpenACC does not promise is an error.
  bool is_whole_program = false;        ///< No later code can read a global that this program leaves unread.
  std::function<bool()> is_for_gpu;     ///< Asked only about a kernel that a GPU would compute differently.
  std::function<bool()> shares_memory;  ///< Whether kernels are to run on the host's own memory.
  bool compares = false;                ///< See outline/comparison.hpp.
  bool traps_nan = false;               ///< See nan_traps.hpp.
  bool is_for_check = false;  ///< Parallel loops are marked, and nothing is tuned: see check_marks.hpp.
};

/// A line of `--info`: a decision of the plan, and its reason.
struct Remark {
  Location where;
  std::string text;
};

class Planner {
 public:
  Planner(ir::Program& program, const ir::Library& library, Options options);
  ~Planner();
  Planner(const Planner&) = delete;
  Planner& operator=(const Planner&) = delete;

  /// Sets `planned` in each of these that has constructs and lacks it. Gives false, and does nothing, if they
  /// do what the other plans took for impossible.
  [[nodiscard]] bool plan(std::span<ir::Function* const> functions, Diagnostics& diagnostics);

  /// Those of the current plans of these functions, in source order.
  [[nodiscard]] std::vector<Remark> remarks(std::span<ir::Function* const> functions) const;

  /// Undoes the plan of a function, as a redefinition of what it calls demands: a plan holds copies of that.
  /// Gives the functions that had been outlined from it.
  std::vector<const ir::Function*> forget(ir::Function& function);
  void forget_all();

  [[nodiscard]] bool has_plans() const;
  [[nodiscard]] bool has_kernels() const;

  /// Whether most of the plans' memory is that of forgotten ones, which only `forget_all` lets go of.
  [[nodiscard]] bool is_mostly_forgotten() const;

  /// Frees the plans that were forgotten, once no code and nothing in the runtime points into them.
  void free_forgotten();

  /// How many objects all plans hold, the forgotten ones too.
  [[nodiscard]] std::size_t size() const;

  /// The kernels of the current plans, in source order.
  [[nodiscard]] std::vector<const KernelInfo*> kernels() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Shares the loops of a kernel out for one processor and shape. `kernel` comes from a `Planner`.
std::unique_ptr<ir::LoweredKernel> lower(const KernelInfo& kernel, const KernelVariant& variant,
                                         bool has_checks);

/// The code of a host function for a native compiler: counted loops have one range test in place of the
/// checks on their affine indices. New variables go to `arena`.
ir::Block optimized_code(const ir::Function& function, ir::Arena& arena, const Pipeline& pipeline);

/// Whether one of its range tests has failed.
bool expects_fault(const KernelInfo& kernel, const KernelVariant& variant);

/// Whether the kernel gets the first values of its scalar results as arguments, and stores each just once.
bool only_stores_results(const KernelInfo& kernel, const KernelVariant& variant);

}  // namespace accsh::plan
