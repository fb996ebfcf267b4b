#include "shell/json.hpp"

#include <fmt/core.h>

#include <cmath>
#include <nlohmann/json.hpp>

namespace accsh::shell {
namespace {

using Json = nlohmann::ordered_json;

std::string text_of(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

void add_place(Json& object, const Place& place) {
  const auto if_placed = [&](const auto& value) { return place.line == 0 ? Json() : Json(value); };
  object["file"] = if_placed(place.file);
  object["line"] = if_placed(place.line);
  object["column"] = if_placed(place.column);
}

std::string_view word_for(Message::Level level) {
  switch (level) {
    case Message::Level::info: return "info";
    case Message::Level::warning: return "warning";
    case Message::Level::error: break;
  }
  return "error";
}

std::string_view word_for(Event::What what) {
  switch (what) {
    case Event::What::launch: return "kernel";
    case Event::What::upload: return "upload";
    case Event::What::download: return "download";
    case Event::What::region: break;
  }
  return "region";
}

/// Whole nanoseconds, which is what viewers keep, so that slices that touch do not come to overlap.
double microseconds(double seconds) { return std::round(1e9 * seconds) / 1e3; }

std::string name_entry(std::string_view what, Track track, std::string_view name) {
  return text_of(
      {{"ph", "M"}, {"name", what}, {"pid", track.group}, {"tid", track.row}, {"args", {{"name", name}}}});
}

}  // namespace

std::string to_json(const Message& message) {
  Json object{{"severity", word_for(message.level)},
              {"kind", message.kind.empty() ? Json() : Json(message.kind)}};
  add_place(object, message.place);
  object["message"] = message.summary;
  object["notes"] = Json::array();
  for (const Message::Note& note : message.notes) {
    Json& entry = object["notes"].emplace_back();
    add_place(entry, note.place);
    entry["message"] = note.summary;
  }
  object["text"] = message.text;
  return text_of(object) + "\n";
}

std::string trace_slice(const Event& event, Track track) {
  Json details;
  add_place(details, event.place);
  std::string name = fmt::format("{} {}", word_for(event.what), event.name);
  if (event.what == Event::What::launch) {
    name += fmt::format(":{}", event.place.line);
    details["grid"] = event.gangs;
    details["block"] = {event.lanes, event.workers};
  } else if (event.what == Event::What::region) {
    name = fmt::format("{}:{}", event.name, event.place.line);
  } else {
    details["bytes"] = event.bytes;
  }
  const double start = microseconds(event.start);
  return text_of({{"ph", "X"},
                  {"cat", word_for(event.what)},
                  {"name", name},
                  {"pid", track.group},
                  {"tid", track.row},
                  {"ts", start},
                  {"dur", microseconds(1e-6 * (microseconds(event.start + event.seconds) - start))},
                  {"args", details}});
}

std::string trace_group_name(int group, std::string_view name) {
  return name_entry("process_name", {group, 0}, name);
}
std::string trace_row_name(Track track, std::string_view name) {
  return name_entry("thread_name", track, name);
}

}  // namespace accsh::shell
