// What the launches of one pattern do: the nests of its kernel, with where each access goes.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "plan/fusion/pieces.hpp"

namespace accsh::plan::fusion {

struct Sweep {
  FlatNest nest;
  std::vector<NestReference> references;

  /// How many of its loops have several iterations.
  [[nodiscard]] std::size_t rank() const;
};

class Summary final : public LaunchSummary {
 public:
  explicit Summary(const LaunchPattern& given);

  [[nodiscard]] const Kernel& kernel() const { return static_cast<const Kernel&>(*pattern.kernel); }

  // These two make other forms of one of its sweeps, once.
  /// With its innermost loop cut into rows of `length` iterations, which divides its count.
  const Sweep& in_rows(const Sweep& sweep, std::int64_t length) const;
  /// With just the stores whose bits are set, by their order in `references`.
  const Sweep& with_stores(const Sweep& sweep, const std::vector<bool>& kept) const;

  LaunchPattern pattern;
  std::string obstacle;  ///< If not empty, why it cannot be fused with anything.
  FlatKernel flat;
  std::vector<const Sweep*> sweeps;

 private:
  const Sweep& add_sweep(FlatNest nest) const;
  void find_uses();

  mutable ir::Arena arena_;
  mutable std::deque<Sweep> all_sweeps_;
  mutable std::map<std::pair<const Sweep*, std::int64_t>, const Sweep*> in_rows_;
  mutable std::map<std::pair<const Sweep*, std::vector<bool>>, const Sweep*> with_stores_;
};

/// For `--emit ir=fusion`. What is fused is known only from a run, so this is the code that the pass starts
/// from.
std::string describe(const KernelInfo& kernel);

}  // namespace accsh::plan::fusion
