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
  bool keeps_value;    ///< The present one stores what is there already.
  bool is_value_used;  ///< Another iteration has read the element for more than to update it.
};

/// How memory ends.
enum class Ending : std::uint8_t { freed, unmapped, out_of_scope };

class Findings {
 public:
  using Report = std::function<void(const Diagnostic&)>;

  Findings(const Marks& marks, const Timeline& timeline, Report report)
      : marks_(marks), timeline_(timeline), report_(std::move(report)) {}

  void race(const Race& race);
  void early_end(const Site& site, Ending ending, const Probe& user, const Strand& queue);
  void past_row(const Site& site, std::int64_t subscript, std::int64_t length);
  void stale(const Touch& touch, Mark mark);
  void unset(const Touch& touch, Mark mark);
  void unset(Probe& use, Mark mark);  ///< For a value in a register.

  /// Reports the warnings, which wait in case their place turns out to have an error.
  void flush();

  [[nodiscard]] std::size_t errors() const { return errors_.size(); }
  [[nodiscard]] std::size_t warnings() const { return warnings_told_; }

  bool is_openmp = false;  ///< The latest kernel's directive is, so mends of data clauses use its words.

 private:
  using Key = std::tuple<std::uint32_t, std::uint32_t, std::uint32_t, Kind>;

  /// A quick test, made before a message is worded. It is true once.
  static bool is_new(Probe& probe, Kind kind, Severity severity);
  /// One mistake gives one finding, however many accesses suffer from it.
  bool is_new_cause(Kind kind, const Spot& cause, const Shadow& victim);
  void add(Diagnostic finding);
  void add_unset(const Site& use, const std::string& what, Mark mark);

  const Marks& marks_;
  const Timeline& timeline_;
  Report report_;
  std::set<Key> errors_;
  std::set<std::tuple<Kind, Spot, Spot>> causes_;
  std::map<Key, Diagnostic> warnings_;
  std::size_t warnings_told_ = 0;
};

/// What the program calls an object; nothing if it has no name.
std::string name_of(const runtime::Allocation& object);

/// "element 7 of 'a'", or "'x'".
std::string element_of(const Touch& touch);

}  // namespace accsh::check
