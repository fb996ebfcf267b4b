// Words what the checker finds, and reports each finding once.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <tuple>

#include "check/probe.hpp"
#include "check/shadow.hpp"
#include "check/timeline.hpp"
#include "support/diagnostic.hpp"

namespace accsh::check {

/// Two accesses that nothing orders, of which one writes.
struct Race {
  Touch touch;  ///< The present one.
  Probe& earlier;
  Time earlier_time;
  Rival rival;
  bool keeps_value;  ///< The present one stores what is there already.
  bool is_scratch;   ///< Both write, and the earlier one's iteration then read what it had written.
};

class Findings {
 public:
  using Report = std::function<void(const Diagnostic&)>;

  Findings(const Marks& marks, const Timeline& timeline, Report report)
      : marks_(marks), timeline_(timeline), report_(std::move(report)) {}

  void race(const Race& race);
  void stale(const Touch& touch, Mark mark);
  void unset(const Touch& touch, Mark mark);
  void unset(Probe& use, Mark mark);  ///< For a value in a register.

  /// Reports the warnings, which wait in case their place turns out to have an error.
  void flush();

  [[nodiscard]] std::size_t errors() const { return errors_.size(); }
  [[nodiscard]] std::size_t warnings() const { return warnings_told_; }

 private:
  using Key = std::tuple<std::uint32_t, std::uint32_t, std::uint32_t, Kind>;

  /// A quick test, made before a message is worded. It is true once.
  static bool is_new(Probe& probe, Kind kind, Severity severity);
  void add(Diagnostic finding);
  void add_unset(const Site& use, const std::string& what, Mark mark);

  const Marks& marks_;
  const Timeline& timeline_;
  Report report_;
  std::set<Key> errors_;
  std::map<Key, Diagnostic> warnings_;
  std::size_t warnings_told_ = 0;
};

/// "element 7 of 'a'", or "'x'".
std::string element_of(const Touch& touch);

}  // namespace accsh::check
