// One place in the program that the checker watches.
#pragma once

#include <cstdint>
#include <string_view>

#include "check/marks.hpp"
#include "runtime/value.hpp"

namespace accsh::check {

class Shadow;
class State;

struct Probe {
  enum class Maker : std::uint8_t {
    program,
    library,   ///< Its text is the library's, so a finding belongs to the call.
    transfer,  ///< A data clause or routine.
    plan,      ///< Folds a reduction or keeps a last value, which the plan orders among iterations.
    compiler,  ///< Touches memory that the program cannot name, and never races.
  };

  State* state = nullptr;  ///< For the hooks, which are given nothing else.
  Site site;
  Maker maker = Maker::program;
  std::uint32_t bytes = 0;   ///< 0 for a block.
  std::uint32_t stride = 0;  ///< Of the elements that it indexes; 0 if it has no index.
  Scalar type = Scalar::none;
  bool is_write = false;
  bool is_atomic = false;
  bool is_awaited = false;  ///< It is atomic, and the code then tests what it has read, as that of a flag.
  bool is_use = false;      ///< The value that it reads must have been set.
  bool precedes_write = false;  ///< What races with this read races with the write that follows it.
  bool is_count = false;        ///< It stores `x + 1`, or another constant step.
  bool is_captured = false;     ///< The expression that updates also gives the value, as `n++` does.
  bool is_fold = false;         ///< A thread adds its part to a team's reduction, in its turn.
  bool is_nameable = false;  ///< It writes in a parallel loop, through a name that a clause of that can use.
  std::string_view update;   ///< The operator, if it is either half of `x = x op y`.

  std::uint32_t number = 0;
  std::uint32_t place = 0;     ///< Grows with the order in which its function makes its accesses.
  std::uint16_t reported = 0;  ///< A bit for each kind and severity of finding.

  // What it met last, which it mostly meets again.
  const runtime::Bounds* bounds = nullptr;
  Shadow* shadow = nullptr;
  Mark outdates = clean;  ///< For the other side's copy of what it writes.
  runtime::Side side = runtime::Side::host;
  Mark read_mark = clean, copy_mark = clean;
  const Site* call = nullptr;
  Probe* at_call = nullptr;
};

/// An access, as a message tells of it.
struct Touch {
  Probe& probe;
  const Shadow& shadow;
  std::uint64_t offset;
};

}  // namespace accsh::check
