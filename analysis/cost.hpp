// How large code is, and how long it runs.
#pragma once

#include <functional>
#include <optional>
#include <span>

#include "analysis/terms.hpp"

namespace accsh::analysis {

/// What some code holds, each part counted once however often it runs.
struct Cost {
  std::uint64_t nodes = 0;
  std::uint64_t accesses = 0;    ///< Loads, stores and atomics.
  std::uint64_t arithmetic = 0;  ///< Operations that give a floating value, but for the next two.
  std::uint64_t divisions = 0;
  std::uint64_t math = 0;  ///< Functions of the math library.
};

Cost cost_of(std::span<const Stmt> code);

/// A number of operations, as a `WorkModel` counts them.
struct Work {
  /// Up to the model's `most`. Those of inner loops and calls that are not bounded are left out.
  std::uint64_t amount = 0;
  bool is_bounded = true;  ///< It always ends within that amount.
};

/// What an estimate of running time takes things to cost.
struct WorkModel {
  std::uint64_t most = 0;
  std::function<std::uint64_t(const Cost&)> weigh;
  std::function<Work(const Stmt&)> extra;  ///< What a statement takes beside its parts, as a call does.
  /// How often a loop runs its body; nothing if there is no bound.
  std::function<std::optional<std::uint64_t>(const Stmt&)> trips;
};

Work work_of(std::span<const Stmt> code, const WorkModel& model);
Work work_of_turn(const ir::Loop& loop, const WorkModel& model);
Work work_of_turn(const ir::For& loop, const WorkModel& model);
/// Of `trips` such turns.
Work repeated(Work turn, std::optional<std::uint64_t> trips, const WorkModel& model);

/// The trips of a loop whose bounds are constants, and of `do ... while (0)`.
std::optional<std::uint64_t> constant_trips(const ir::For& loop);
std::optional<std::uint64_t> constant_trips(const Stmt& loop);

}  // namespace accsh::analysis
