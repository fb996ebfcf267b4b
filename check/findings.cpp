// The findings about single values. Those about races are in race_findings.cpp.
#include "check/findings.hpp"

#include <utility>

namespace accsh::check {
namespace {

using Cause = History::Cause;

/// What the program calls the object that an access has reached; nothing if it has no name.
std::string name_of(const runtime::Allocation& object) {
  const bool is_named = object.origin == runtime::Origin::local || object.origin == runtime::Origin::global ||
                        object.origin == runtime::Origin::device;
  // The runtime's routines name a block after themselves.
  return is_named && object.site != nullptr && !object.site->name.starts_with("acc_") ? object.site->name
                                                                                      : "";
}

std::string clause_name(const History& mapping) {
  switch (mapping.action.value_or(DataAction::present)) {
    case DataAction::copyin: return "copyin";
    case DataAction::copyout: return "copyout";
    case DataAction::create: return "create";
    case DataAction::device_resident: return "device_resident";
    default: return "";
  }
}

std::string unset_mend(const History& history) {
  const std::string& name = history.origin.name;
  switch (history.cause) {
    case Cause::made_private: return fmt::format("set it first, or use 'firstprivate({})'", name);
    case Cause::mapped:
      if (history.moved_by && history.moved_by->name == name)
        return fmt::format("set all of '{}' on the device, or map it with 'copy'", name);
      return fmt::format("copy '{}' to the device with '{}' or 'update device', or set it there first", name,
                         history.action == DataAction::copyout ? "copy" : "copyin");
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

/// Why a read is stale, and the mend. `mapping` is the history of the read object's latest mapping.
std::string stale_reason(const History& history, const std::string& name, bool is_present,
                         const std::string& clause) {
  if (history.cause == Cause::host_wrote) {
    if (history.moved_by) {
      return fmt::format(
          "but the device's older value has overwritten what the host wrote; put 'update device({})' after "
          "that write",
          name);
    }
    return fmt::format(
        "which the host has since changed; put 'update device({})' after that write, as a data clause "
        "copies nothing while the data is present",
        name);
  }
  if (history.moved_by) {
    return fmt::format(
        "but the host's older value has replaced what a kernel wrote; bring that back first, with "
        "'copy({0})' "
        "or 'update self({0})'",
        name);
  }
  if (is_present)
    return fmt::format("which a kernel has since changed; put 'update self({})' before this", name);
  return fmt::format(
      "but what a kernel wrote there left the device without being copied back; use '{}({})'{}, or "
      "'copyout' in place of 'delete'",
      clause == "create" ? "copyout" : "copy", name,
      clause.empty() ? "" : fmt::format(" in place of '{}'", clause));
}

}  // namespace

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
  if (!own_name.empty() && own_name != name) text += fmt::format(" (which is '{}')", own_name);

  // A section is counted from the start of the host's object, as the program counts it.
  const std::uint64_t offset =
      touch.offset + (object.origin == runtime::Origin::device ? object.section_offset : 0);
  if (probe.stride == 0 || (offset == 0 && object.size == probe.bytes)) return text;
  return fmt::format("element {} of {}", offset / probe.stride, text);
}

void Findings::stale(const Touch& touch, Mark mark) {
  const bool is_on_host = touch.shadow.object.side == runtime::Side::host;
  const Kind kind = is_on_host ? Kind::stale_host : Kind::stale_device;
  if (!is_new(touch.probe, kind, Severity::error)) return;
  const History& history = marks_[mark];
  const History* mapping = touch.shadow.last_mapping != clean ? &marks_[touch.shadow.last_mapping] : nullptr;
  bool is_present = false;
  touch.shadow.for_each_twin(touch.offset, 1, [&](const Shadow&, std::uint64_t) { is_present = true; });

  const bool is_mapped_by_name = mapping != nullptr && mapping->action.has_value();
  const std::string& name = is_mapped_by_name ? mapping->origin.name : history.origin.name;
  Diagnostic finding{
      Severity::error, kind, touch.probe.site.where,
      fmt::format("{} reads {}, {}", is_on_host ? "the host" : "a kernel", element_of(touch),
                  stale_reason(history, name, is_present, mapping ? clause_name(*mapping) : ""))};
  finding.note(history.origin.where(), "{} wrote '{}' here",
               history.cause == Cause::host_wrote ? "the host" : "a kernel", history.origin.name);
  if (history.moved_by) {
    finding.note(history.moved_by->where(), "the older value was copied here");
  } else if (mapping != nullptr) {
    finding.note(mapping->origin.where(), "it was put on the device here{}",
                 is_present ? ", and is still there" : "");
  }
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
  const bool has_own_name = history.cause != Cause::allocated;
  const std::string source = has_own_name ? history.origin.name : history.copied_at.value_or(Spot{}).name;
  const bool is_copy = !source.empty() && what.find(fmt::format("'{}'", source)) == std::string::npos;
  Diagnostic finding{
      Severity::error, Kind::uninitialized, use.where,
      fmt::format("{} is used, but {}{}; {}", what,
                  is_copy ? fmt::format("its value comes from '{}', which nothing has set", source)
                          : "nothing has set it",
                  history.cause == Cause::mapped ? " on the device" : "", unset_mend(history))};
  note_origin(finding, history);
  if (history.moved_by && history.moved_by->where() && history.moved_by != history.origin)
    finding.note(history.moved_by->where(), "it was copied to the other side here");
  if (history.copied_at && history.copied_at->line != use.where.line)
    finding.note(history.copied_at->where(), "it was copied from '{}' here", history.copied_at->name);
  add(std::move(finding));
}

bool Findings::is_new(Probe& probe, Kind kind, Severity severity) {
  const int place = 2 * (static_cast<int>(kind) - static_cast<int>(Kind::race)) + static_cast<int>(severity);
  const auto bit = static_cast<std::uint16_t>(1U << place);
  return (std::exchange(probe.reported, probe.reported | bit) & bit) == 0;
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
