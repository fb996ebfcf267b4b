#include "engine/profile.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "engine/report.hpp"
#include "engine/wording.hpp"

namespace accsh::engine {
namespace {

/// Rows are in the order in which a region does its work.
int step_of(const Event& work) {
  return work.what == Event::What::upload ? 0 : work.what == Event::What::launch ? 1 : 2;
}

double threads_of(const Event& launch) {
  return static_cast<double>(launch.gangs[0] * launch.gangs[1] * launch.gangs[2]) * launch.workers *
         launch.lanes;
}

std::string from_to(const std::string& least, const std::string& most) {
  return least == most ? least : fmt::format("{} to {}", least, most);
}

}  // namespace

void Profile::Times::add(double seconds) {
  ++count;
  total += seconds;
  longest = std::max(longest, seconds);
  shortest = std::min(shortest, seconds);
}

Profile::Section& Profile::section_of(const Construct* construct, const Place& place) {
  return sections_.try_emplace({place.file, place.line, construct}, Section{construct}).first->second;
}

void Profile::add_visit(const Construct& construct, double seconds) {
  section_of(&construct, place_of(construct.site.where, sources_)).visits.add(seconds);
}

Profile::Section& Profile::section_of(const Construct* construct, const Event& work) {
  return section_of(construct, construct != nullptr ? place_of(construct->site.where, sources_) : work.place);
}

void Profile::add_saving(const Construct* construct, const Event& copy) {
  Saving& saving = section_of(construct, copy).savings[{step_of(copy), copy.place.line, copy.name}];
  ++saving.count;
  saving.bytes += copy.bytes;
}

void Profile::add_work(const Construct* construct, const Event& work, bool was_put_off) {
  Section& section = section_of(construct, work);
  if (was_put_off) section.savings[{step_of(work), work.place.line, work.name}].made_later += work.bytes;
  Row& row = section.rows[{step_of(work), work.place.line, work.name, device_of(work)}];
  if (row.times.count == 0 || threads_of(work) < threads_of(row.smallest)) row.smallest = work;
  if (row.times.count == 0 || threads_of(work) > threads_of(row.largest)) row.largest = work;
  Row& total = work.what == Event::What::launch   ? launches_
               : work.what == Event::What::upload ? uploads_
                                                  : downloads_;
  for (Row* sum : {&row, &total}) {
    sum->times.add(work.seconds);
    sum->bytes += work.bytes;
  }
}

std::string Profile::heading_of(const Section& section) {
  const Construct* construct = section.construct;
  if (construct == nullptr) return "a call of the library";
  return fmt::format("{} {} {} reached {}, {} on the host", construct->name(),
                     construct->is_region() ? "region" : "directive",
                     construct->function != 0 ? fmt::format("in '{}'", construct->site.name) : "at top level",
                     counted(section.visits.count, "time"), milliseconds(section.visits.total));
}

std::string Profile::describe(const Row& row) {
  const Event& work = row.largest;
  const Times& times = row.times;
  std::string text;
  if (work.what == Event::What::launch) {
    text = fmt::format("kernel launched {} on {}, grid [{}], block [{}]", counted(times.count, "time"),
                       device_of(work), from_to(grid_of(row.smallest), grid_of(work)),
                       from_to(block_of(row.smallest), block_of(work)));
  } else {
    const bool is_upload = work.what == Event::What::upload;
    text = fmt::format("'{}' copied {} {} {} {}, {}", work.name, is_upload ? "in" : "out",
                       counted(times.count, "time"), is_upload ? "to" : "from", device_of(work),
                       counted(row.bytes, "byte"));
    if (times.total > 0)
      text += fmt::format(", {:.2f} GB/s", 1e-9 * static_cast<double>(row.bytes) / times.total);
  }
  return fmt::format("{:>7}: {}\n{:9}device time (us): total={:.1f} max={:.1f} min={:.1f} avg={:.1f}\n",
                     work.place.line, text, "", 1e6 * times.total, 1e6 * times.longest, 1e6 * times.shortest,
                     1e6 * times.total / static_cast<double>(times.count));
}

std::string Profile::total_saved() const {
  std::uint64_t in = 0, put_off = 0, made_later = 0;
  for (const auto& [place, section] : sections_) {
    for (const auto& [key, saving] : section.savings) {
      (std::get<int>(key) == 0 ? in : put_off) += saving.bytes;
      made_later += saving.made_later;
    }
  }
  if (in == 0 && put_off <= made_later) return "";
  return fmt::format("profile: residency saved {} in and {} out\n", counted(in, "byte"),
                     counted(put_off - made_later, "byte"));
}

std::string Profile::report() const {
  if (sections_.empty()) return "profile: no kernel ran and no data moved\n";
  std::string text =
      fmt::format("profile: {} in {}; {} in, {}; {} out, {}\n", milliseconds(launches_.times.total),
                  counted(launches_.times.count, "kernel"), counted(uploads_.bytes, "byte"),
                  milliseconds(uploads_.times.total), counted(downloads_.bytes, "byte"),
                  milliseconds(downloads_.times.total));
  text += total_saved();
  for (const auto& [key, section] : sections_) {
    text += fmt::format("{}: {}\n", line_of({std::get<0>(key), std::get<1>(key)}), heading_of(section));
    for (const auto& entry : section.rows) text += describe(entry.second);
    for (const auto& [clause, saving] : section.savings) {
      const auto& [step, line, name] = clause;
      if (saving.bytes <= saving.made_later) continue;
      text += fmt::format("{:>7}: '{}' {} {}, which saved {}\n", line, name,
                          step == 0 ? "was already on the device" : "was left on the device",
                          counted(saving.count, "time"), counted(saving.bytes - saving.made_later, "byte"));
    }
  }
  return text;
}

}  // namespace accsh::engine
