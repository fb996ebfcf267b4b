// The table of `--profile`: for each directive, how often it was reached, and the work that it gave a device.
#pragma once

#include <accsh/reports.hpp>
#include <limits>
#include <map>
#include <string>
#include <tuple>

#include "support/construct.hpp"

namespace accsh::engine {

class Profile {
 public:
  explicit Profile(const Sources& sources) : sources_(sources) {}

  void add_visit(const Construct& construct, double seconds);

  /// `construct` is null for the work of a routine, such as `acc_copyin`.
  void add_work(const Construct* construct, const Event& work, bool was_put_off);

  /// A copy in that was skipped, or a copy out that was put off.
  void add_saving(const Construct* construct, const Event& copy);

  [[nodiscard]] std::string report() const;

 private:
  struct Times {
    std::uint64_t count = 0;
    double total = 0, longest = 0, shortest = std::numeric_limits<double>::infinity();

    void add(double seconds);
  };

  /// The launches of one kernel, or the transfers of one variable in one direction.
  struct Row {
    Times times;
    std::uint64_t bytes = 0;
    Event smallest, largest;  ///< By the number of threads.
  };

  /// Of one variable in one direction.
  struct Saving {
    std::uint64_t count = 0, bytes = 0;
    std::uint64_t made_later = 0;  ///< Bytes that the host has wanted after all.
  };

  struct Section {
    const Construct* construct = nullptr;
    Times visits;
    std::map<std::tuple<int, unsigned, std::string, std::string>, Row> rows;  ///< Step, line, name, device.
    std::map<std::tuple<int, unsigned, std::string>, Saving> savings;
  };

  Section& section_of(const Construct* construct, const Place& place);
  Section& section_of(const Construct* construct, const Event& work);
  [[nodiscard]] std::string total_saved() const;
  static std::string heading_of(const Section& section);
  static std::string describe(const Row& row);

  const Sources& sources_;
  std::map<std::tuple<std::string, unsigned, const Construct*>, Section> sections_;  ///< By file and line.
  Row launches_, uploads_, downloads_;
};

}  // namespace accsh::engine
