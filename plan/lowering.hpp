// The steps that make a kernel ready for one processor. `lower` runs them in this order.
#pragma once

#include "plan/kernel.hpp"

namespace accsh::plan {

/// A kernel on its way, and what it has asked of the runtime so far.
class Lowering {
 public:
  Lowering(const Kernel& source, ir::LoweredKernel& result, bool is_checked)
      : kernel(source), lowered(result), has_checks(is_checked) {}

  /// Asks for scratch memory, and gives the address of the share of the owner that runs.
  Expr scratch(const ScratchRequest& request);

  /// The same for the share of one gang, out of a request made before with `request_scratch`.
  Variable* request_scratch(const ScratchRequest& request);
  [[nodiscard]] Expr share_bytes(const ScratchRequest& request) const;

  /// Sets shared memory aside, and gives its address.
  Expr shared(std::uint64_t size);

  [[nodiscard]] const KernelVariant& variant() const { return lowered.variant; }
  [[nodiscard]] ir::Arena& arena() const { return lowered.arena; }
  [[nodiscard]] Block& body() const { return lowered.entry->body; }

  /// Gangs and threads, each numbered through all their dimensions.
  [[nodiscard]] Expr gang() const;
  [[nodiscard]] Expr gangs() const;
  [[nodiscard]] Expr gang_in(std::uint32_t dimension) const;
  [[nodiscard]] Expr gangs_in(std::uint32_t dimension) const;
  [[nodiscard]] Expr worker() const;
  [[nodiscard]] Expr lane() const;
  [[nodiscard]] Expr thread() const;
  [[nodiscard]] std::uint32_t threads() const { return variant().workers * variant().lanes; }

  const Kernel& kernel;
  ir::LoweredKernel& lowered;
  bool has_checks;
  std::vector<Variable*> parameters;
  std::uint64_t shared_bytes = 0;

  /// An array in scratch memory that each GPU thread has of its own.
  struct PrivateArray {
    Variable* pointer = nullptr;
    Expr share;  ///< The bytes from one thread's to the next.
  };
  std::vector<PrivateArray> private_arrays;
};

/// See `ir::LoweredKernel::fuses`.
inline bool fuses_products(Processor processor) {
  return processor == Processor::cpu && __builtin_cpu_supports("fma");
}

/// For a kernel that one thread runs: a floating-point partial result goes on from the value that it would be
/// folded into, and then replaces it. So the roundings are those of the sequential program.
void reduce_in_order(Lowering& lowering, const VariableMap& names);

/// Ends the kernel with the folding of each gang's partial results. Gangs leave them in scratch memory and
/// take a ticket; the last one folds them all in the order of their numbers, so the bits never vary.
/// `names` leads from the kernel's locals to those of this copy.
void finish_gang_reductions(Lowering& lowering, const VariableMap& names);

/// For the interpreter and the CPU: a gang is one thread, which takes one run of each gang loop. Adds the
/// traps of `Kernel::nan_trap`, as a gang runs only its own share again.
void share_among_gangs(Lowering& lowering);

/// For a GPU: every thread runs the code between the levels, and only its effects are left to one.
void share_among_threads(Lowering& lowering);

}  // namespace accsh::plan
