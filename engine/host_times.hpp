// The lines of `--profile` on host code: the time that the main thread spends in each function that has a
// loop.
//
// A function with no loop is too brief to time, and counts as a part of its caller.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "ir/program.hpp"

namespace accsh::engine {

/// Only for the script's main thread.
class HostTimes {
 public:
  explicit HostTimes(const Sources& sources) : sources_(sources) {}

  /// Has each planned function call `enter` and `leave`, through its runtime's `Observer`, unless it does
  /// already. No code may have been made of the others yet. Kernels are made of `Function::body`, which stays
  /// as it is.
  void instrument(ir::Program& program);

  void enter(std::size_t row);
  void leave(std::size_t row);

  /// Around a directive, whose time has a line of its own.
  void pause() { enter(directives); }
  void resume() { leave(directives); }

  /// Leaves the functions that a fault or `exit` has cut short.
  void leave_all();

  /// The longest first. It leaves out those that took under a millisecond, or a hundredth of all.
  [[nodiscard]] std::string report() const;

 private:
  using Clock = std::chrono::steady_clock;

  struct Row {
    Location where;
    std::string name;  ///< Empty for top-level statements.
    std::uint64_t calls = 0;
    Clock::duration time{};
  };

  static constexpr std::size_t directives = 0;

  std::size_t row_of(Location where, const std::string& name);
  void charge();

  const Sources& sources_;
  std::vector<Row> rows_{1};
  std::map<std::pair<std::uint32_t, std::string>, std::size_t> numbers_;  ///< By file and name.
  std::vector<std::size_t> stack_;
  Clock::time_point charged_until_;
};

}  // namespace accsh::engine
