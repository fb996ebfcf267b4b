// The findings about single values. Those about races are in race_findings.cpp.
#include "check/findings.hpp"

#include <utility>

namespace accsh::check {
namespace {

using Cause = History::Cause;

/// The words of OpenACC or OpenMP for what moves data.
struct Dialect {
  std::string_view copy, copyin, copyout, create, release, update_device, update_self, attach;

  /// Of a clause that does not copy both ways; nothing for any other.
  [[nodiscard]] std::string_view clause(const std::optional<DataAction>& action) const {
    if (action == DataAction::copyin) return copyin;
    if (action == DataAction::copyout) return copyout;
    return action == DataAction::create || action == DataAction::device_resident ? create : "";
  }
};

constexpr Dialect openacc{"copy({})",   "copyin({})",        "copyout({})",     "create({})",
                          "delete({})", "update device({})", "update self({})", "enter data attach({})"};
constexpr Dialect openmp{
    "map(tofrom: {})", "map(to: {})",          "map(from: {})",          "map(alloc: {})",
    "map(delete: {})", "target update to({})", "target update from({})", "target enter data map(to: {}[:0])"};

std::string spelled(std::string_view form, const std::string& name) {
  return fmt::format("'{}'", fmt::format(fmt::runtime(form), name));
}

std::string unset_mend(const History& history, const Dialect& words) {
  const std::string& name = history.origin.name;
  switch (history.cause) {
    case Cause::made_private: return fmt::format("set it first, or use 'firstprivate({})'", name);
    case Cause::mapped:
      if (history.moved_by && history.moved_by->name == name)
        return fmt::format("set all of '{}' on the device, or use {}", name, spelled(words.copy, name));
      return fmt::format("copy it to the device with {} or {}, or set it there first",
                         spelled(history.action == DataAction::copyout ? words.copy : words.copyin, name),
                         spelled(words.update_device, name));
    case Cause::allocated:
      return name.starts_with("acc_") ? "set it on the device first" : "set it first, or use calloc";
    default: return "give it a value first";
  }
}

void note_origin(Diagnostic& finding, const History& history) {
  const Location where = history.origin.where();
  const std::string& name = history.origin.name;
  if (!where) return;
  if (history.cause == Cause::declared) finding.note(where, "'{}' begins here, with no value", name);
  if (history.cause == Cause::made_private) finding.note(where, "a private '{}' begins with no value", name);
  if (history.cause == Cause::allocated) finding.note(where, "the memory came from '{}' here", name);
  if (history.cause == Cause::mapped) finding.note(where, "'{}' was mapped here, and not copied in", name);
}

/// What a directive must name to move what an access has reached through the data of `clause`.
std::string section_for(const std::string& clause, const std::string& access) {
  const bool is_row = access.starts_with(clause + '[') && access.ends_with(']');
  return is_row ? fmt::format("{}[0:rows][0:columns]", clause) : clause;
}

/// Why a read is stale, and the mend. `action` is that of the data's latest mapping.
std::string stale_reason(const History& history, const std::string& name, bool is_present,
                         const std::optional<DataAction>& action, const Dialect& words) {
  const auto say = [&](std::string_view form) { return spelled(form, name); };
  if (history.is_attached) {
    return fmt::format(
        "in which the host has since changed an attached pointer; an update leaves that as it is, so put {} "
        "after that write",
        spelled(words.attach, "the pointer"));
  }
  if (history.cause == Cause::host_wrote) {
    if (history.moved_by) {
      return fmt::format(
          "but the device's older value has overwritten what the host wrote; put {} after that write",
          say(words.update_device));
    }
    return fmt::format(
        "which the host has since changed; put {} after that write, as a data clause copies nothing while "
        "the "
        "data is present",
        say(words.update_device));
  }
  if (history.moved_by) {
    return fmt::format(
        "but the host's older value has replaced what a kernel wrote; bring that back first, with {} or {}",
        say(words.copy), say(words.update_self));
  }
  if (is_present) {
    return fmt::format("which a kernel has since changed; put {} before {}", say(words.update_self),
                       history.copied_at ? "that copy" : "this");
  }
  const std::string_view clause = words.clause(action);
  return fmt::format(
      "but what a kernel wrote there left the device without being copied back; use {}{}, or {} in place of "
      "{}",
      say(clause == words.create ? words.copyout : words.copy),
      clause.empty() ? "" : fmt::format(" in place of {}", say(clause)), say(words.copyout),
      say(words.release));
}

}  // namespace

std::string name_of(const runtime::Allocation& object) {
  const bool is_named = object.origin == runtime::Origin::local || object.origin == runtime::Origin::global ||
                        object.origin == runtime::Origin::device;
  // The runtime's routines name a block after themselves.
  return is_named && object.site != nullptr && !object.site->name.starts_with("acc_") ? object.site->name
                                                                                      : "";
}

std::string element_of(const Touch& touch) {
  const runtime::Allocation& object = touch.shadow.object;
  const Probe& probe = touch.probe;
  const std::string own_name = name_of(object);
  if (probe.maker == Probe::Maker::library) {
    return own_name.empty() ? fmt::format("an argument of '{}'", probe.site.name)
                            : fmt::format("'{}' in '{}'", own_name, probe.site.name);
  }
  const std::string& name = probe.site.name.empty() ? own_name : probe.site.name;
  std::string text = name.empty() ? "a value" : fmt::format("'{}'", name);
  // What a member or a row leads to is mapped under the name of its root.
  if (!own_name.empty() && own_name != name.substr(0, name.find_first_of(".-[")))
    text += fmt::format(" (which is '{}')", own_name);

  // A section is counted from the start of the host's object, as the program counts it.
  const std::uint64_t offset =
      touch.offset + (object.origin == runtime::Origin::device ? object.section_offset : 0);
  if (probe.stride == 0 || (offset == 0 && object.size == probe.bytes)) return text;
  return fmt::format("element {} of {}", offset / probe.stride, text);
}

void Findings::stale(const Touch& touch, Mark mark) {
  const bool is_on_host = touch.shadow.object.side == runtime::Side::host;
  const Kind kind = is_on_host ? Kind::stale_host : Kind::stale_device;
  if (!is_new(touch.probe, kind, Severity::error) || !is_new_cause(kind, marks_[mark].origin, touch.shadow))
    return;
  const History& history = marks_[mark];
  const Standing standing = history.copied_at ? history.original : touch.shadow.standing(touch.offset);
  const History* mapping = standing.mapping != clean ? &marks_[standing.mapping] : nullptr;
  static constexpr std::optional<DataAction> no_action;
  const std::optional<DataAction>& action = mapping != nullptr ? mapping->action : no_action;
  const std::string name =
      action ? section_for(mapping->origin.name, history.origin.name) : history.origin.name;
  Diagnostic finding{
      Severity::error, kind, touch.probe.site.where,
      fmt::format("{} reads {}{}, {}", is_on_host ? "the host" : "a kernel", element_of(touch),
                  history.copied_at ? fmt::format(", a copy of '{}'", history.copied_at->name) : "",
                  stale_reason(history, name, standing.is_present, action, is_openmp ? openmp : openacc))};
  if (history.copied_at) finding.note(history.copied_at->where(), "the copy was made here");
  finding.note(history.origin.where(), "{} wrote '{}' here",
               history.cause == Cause::host_wrote ? "the host" : "a kernel", history.origin.name);
  if (history.moved_by) {
    finding.note(history.moved_by->where(), "the older value was copied here");
  } else if (mapping != nullptr) {
    finding.note(mapping->origin.where(), "it was put on the device here{}",
                 standing.is_present ? ", and is still there" : "");
  }
  finding.note(
      touch.probe.site.where,
      "with shared memory, as on 'cpu', this reads the newer value; if the older is meant, keep it in "
      "a variable of its own");
  add(std::move(finding));
}

void Findings::unset(const Touch& touch, Mark mark) {
  if (is_new(touch.probe, Kind::uninitialized, Severity::error))
    add_unset(touch.probe.site, element_of(touch), mark);
}

void Findings::unset(Probe& use, Mark mark) {
  if (!is_new(use, Kind::uninitialized, Severity::error)) return;
  const History& history = marks_[mark];
  std::string what = fmt::format("'{}'", use.site.name);
  if (use.maker == Probe::Maker::library || use.site.name.empty()) {
    const bool is_variable = history.cause <= Cause::made_private;
    what = fmt::format("'{}'",
                       is_variable || !history.copied_at ? history.origin.name : history.copied_at->name);
  }
  add_unset(use.site, what, mark);
}

void Findings::add_unset(const Site& use, const std::string& what, Mark mark) {
  const History& history = marks_[mark];
  if (history.origin.line != 0 && !causes_.emplace(Kind::uninitialized, history.origin, Spot{}).second)
    return;
  const bool has_own_name = history.cause != Cause::allocated;
  const std::string source = has_own_name ? history.origin.name : history.copied_at.value_or(Spot{}).name;
  const bool is_copy = !source.empty() && what.find(fmt::format("'{}'", source)) == std::string::npos;
  Diagnostic finding{
      Severity::error, Kind::uninitialized, use.where,
      fmt::format("{} is used, but {}{}; {}", what,
                  is_copy ? fmt::format("its value comes from '{}', which nothing has set", source)
                          : "nothing has set it",
                  history.cause == Cause::mapped ? " on the device" : "",
                  unset_mend(history, is_openmp ? openmp : openacc))};
  note_origin(finding, history);
  if (history.moved_by && history.moved_by->where() && history.moved_by != history.origin)
    finding.note(history.moved_by->where(), "it was copied to the other side here");
  if (history.copied_at && history.copied_at->line != use.where.line)
    finding.note(history.copied_at->where(), "it was copied from '{}' here", history.copied_at->name);
  add(std::move(finding));
}

void Findings::past_row(const Site& site, std::int64_t subscript, std::int64_t length) {
  if (!causes_.emplace(Kind::bounds, Spot::of(site), Spot{}).second) return;
  add({Severity::warning, Kind::bounds, site.where,
       fmt::format("the subscript {} is outside its row of '{}', which has {} elements, so this reaches a "
                   "neighbour; check the index",
                   subscript, site.name, length)});
}

bool Findings::is_new(Probe& probe, Kind kind, Severity severity) {
  const int place = 2 * (static_cast<int>(kind) - static_cast<int>(Kind::race)) + static_cast<int>(severity);
  const auto bit = static_cast<std::uint16_t>(1U << place);
  return (std::exchange(probe.reported, probe.reported | bit) & bit) == 0;
}

bool Findings::is_new_cause(Kind kind, const Spot& cause, const Shadow& victim) {
  const Site* object = victim.original().site;
  return causes_.emplace(kind, cause, object != nullptr ? Spot::of(*object) : Spot{}).second;
}

void Findings::add(Diagnostic finding) {
  const Key key{finding.where.file, finding.where.line, finding.where.column, finding.kind};
  if (finding.severity == Severity::warning) {
    if (!warnings_.contains(key)) warnings_[key] = std::move(finding);
  } else if (errors_.insert(key).second) {
    report_(finding);
  }
}

void Findings::flush() {
  for (const auto& [key, warning] : std::exchange(warnings_, {})) {
    if (errors_.contains(key)) continue;
    ++warnings_told_;
    report_(warning);
  }
}

}  // namespace accsh::check
