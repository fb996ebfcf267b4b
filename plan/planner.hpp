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
  const Pipeline* pipeline = nullptr;  ///< It outlives the plans.
  bool is_sequential = false;          ///< One thread runs each region.
  bool strict = false;                 ///< An inference that OpenACC does not promise is an error.
  bool is_whole_program = false;       ///< No later code can read a global that this program leaves unread.
  std::function<bool()> is_for_gpu;    ///< Asked only about a kernel that a GPU would compute differently.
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

  /// Sets `planned` in each function that has constructs and lacks it, and gives their remarks.
  std::vector<Remark> plan(Diagnostics& diagnostics);

  /// Whether the program's new functions do what the current plans took for impossible.
  [[nodiscard]] bool is_outdated() const;

  /// Undoes every plan, as a redefinition demands: a plan holds copies of what it calls.
  void forget();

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

/// Whether the kernel gets the first values of its scalar results as arguments, and stores each just once.
bool only_stores_results(const KernelInfo& kernel, const KernelVariant& variant);

}  // namespace accsh::plan
