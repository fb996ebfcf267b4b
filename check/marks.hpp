// What is wrong with a value: that nothing has set it, or that a newer one exists elsewhere.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/memory.hpp"
#include "support/offload.hpp"

namespace accsh::check {

/// Goes with each value, in memory and in registers. It is the number of a `History`.
using Mark = std::uint16_t;
constexpr Mark clean = 0;

/// A `Site` that is kept by value, as the code that it belongs to may be dropped, and that can be a key.
struct Spot {
  std::uint32_t file = 0, line = 0, column = 0, expansion = 0;
  std::string name;

  [[nodiscard]] static Spot of(const Site& site) {
    return {site.where.file, site.where.line, site.where.column, site.where.expansion, site.name};
  }
  [[nodiscard]] Location where() const { return {file, line, column, expansion}; }
  auto operator<=>(const Spot&) const = default;
};

/// How some bytes stand to the device.
struct Standing {
  Mark mapping = clean;  ///< Its origin is the clause that last put part of their object there.
  bool is_present = false;

  auto operator<=>(const Standing&) const = default;
};

struct History {
  enum class Cause : std::uint8_t {
    declared,  ///< Nothing has set it since `origin` made it.
    made_private,
    allocated,
    mapped,
    host_wrote,  ///< It is stale: at `origin` that side got a newer value.
    device_wrote,
  };

  Cause cause = Cause::declared;
  Spot origin;
  std::optional<DataAction> action;  ///< Of the clause that mapped it.
  std::optional<Spot> moved_by;      ///< The first clause that took it to the other side.
  std::optional<Spot> copied_at;     ///< Where the program first copied it, under the name that it had then.
  Standing original;                 ///< Of the stale bytes that were copied there.
  bool is_attached = false;          ///< It is a pointer that the host has since pointed elsewhere.

  [[nodiscard]] bool is_stale() const { return cause >= Cause::host_wrote; }
  auto operator<=>(const History&) const = default;
};

class Marks {
 public:
  /// When all numbers are taken, a history gets that of a vaguer one with the same cause.
  Mark mark_for(const History& history);

  [[nodiscard]] const History& operator[](Mark mark) const { return *histories_[mark - 1]; }
  [[nodiscard]] bool is_stale(Mark mark) const { return mark != clean && (*this)[mark].is_stale(); }

  /// The same mark, with one more step in its history.
  Mark moved(Mark mark, const Site& clause);
  Mark attached(Mark mark);
  Mark copied(Mark mark, const Site& read, Standing original = {});

 private:
  std::map<History, Mark> marks_;
  std::vector<const History*> histories_;
};

}  // namespace accsh::check
