#include "engine/report.hpp"

#include <algorithm>
#include <cstdio>
#include <utility>

namespace accsh::engine {
namespace {

bool is_error(const Diagnostic& diagnostic) { return diagnostic.severity == Severity::error; }

bool is_in_script(Location where, const Sources& sources) {
  return where && !sources.file(where.file).is_library;
}

/// A run of calls from one place, as recursion makes them.
struct Frame {
  const Site* call;
  std::size_t times;
};

std::vector<Frame> script_frames(const Diagnostic& fault, std::span<const Site* const> unwound,
                                 const Sources& sources) {
  std::vector<Frame> frames;
  const auto add = [&](const Site& call) {
    if (!is_in_script(call.where, sources)) return;
    if (frames.empty() || frames.back().call->where != call.where) frames.push_back({&call, 0});
    ++frames.back().times;
  };
  std::ranges::for_each(fault.calls, add);
  for (const Site* call : unwound) {
    for (; call != nullptr; call = call->inlined ? &call->inlined->call : nullptr) add(*call);
  }
  return frames;
}

void add_values(Diagnostic& fault, const Sources& sources) {
  std::string known, unknown;
  for (const ShownValue& value : std::exchange(fault.values, {})) {
    if (!is_in_script(value.declared, sources)) continue;
    std::string& list = value.text.empty() ? unknown : known;
    if (!list.empty()) list += ", ";
    list +=
        value.text.empty() ? fmt::format("'{}'", value.name) : fmt::format("{} = {}", value.name, value.text);
  }
  if (!known.empty()) fault.note({}, "in this statement, {}", known);
  if (!unknown.empty()) fault.note({}, "the GPU did not keep {}; '--device cpu' shows all values", unknown);
}

void add_frame(Diagnostic& fault, const Frame& frame) {
  if (frame.times == 1) {
    fault.note(frame.call->where, "in this call of '{}'", frame.call->name);
  } else {
    fault.note(frame.call->where, "in this call of '{}', {} deep", frame.call->name, frame.times);
  }
}

Message make_message(const Diagnostic& diagnostic, const Sources& sources) {
  Message message{.level = is_error(diagnostic) ? Message::Level::error : Message::Level::warning,
                  .kind = std::string(spelling(diagnostic.kind)),
                  .place = place_of(diagnostic.where, sources),
                  .summary = diagnostic.message,
                  .text = render(diagnostic, sources)};
  for (const Note& note : diagnostic.notes)
    message.notes.push_back({place_of(note.where, sources), note.message});
  return message;
}

}  // namespace

Place place_of(Location where, const Sources& sources) {
  return where ? Place{sources.file(where.file).name, where.line, where.column} : Place{};
}

Message make_remark(Location where, std::string text, const Sources& sources) {
  Message remark{
      .level = Message::Level::info, .place = place_of(where, sources), .summary = std::move(text)};
  remark.text =
      fmt::format("{}:{}:{}: info: {}\n", remark.place.file, where.line, where.column, remark.summary);
  return remark;
}

void tell(const Options& options, const Diagnostic& diagnostic, const Sources& sources) {
  const Message message = make_message(diagnostic, sources);
  if (options.on_message) {
    options.on_message(message);
  } else if (options.on_warning) {
    options.on_warning(message.text);
  } else {
    std::fputs(message.text.c_str(), stderr);
  }
}

Error make_error(Error::Phase phase, std::span<const Diagnostic> diagnostics, const Sources& sources,
                 std::vector<Error::Call> stack) {
  std::string report;
  std::vector<Message> messages;
  for (const Diagnostic& diagnostic : diagnostics) {
    if (is_error(diagnostic)) report += messages.emplace_back(make_message(diagnostic, sources)).text;
  }
  const Diagnostic& first = *std::ranges::find_if(diagnostics, is_error);
  return {report,
          {.phase = first.kind == Kind::no_device ? Error::Phase::setup : phase,
           .kind = std::string(spelling(first.kind)),
           .file = first.where ? sources.file(first.where.file).name : "",
           .line = first.where.line,
           .column = first.where.column,
           .messages = std::move(messages),
           .stack = std::move(stack)}};
}

std::vector<Error::Call> add_call_stack(Diagnostic& fault, std::span<const Site* const> calls,
                                        const Sources& sources) {
  constexpr std::size_t shown_at_each_end = 6;
  for (Note& note : fault.notes) {
    if (!is_in_script(note.where, sources)) note.where = {};
  }

  // A call that could not be made is the fault's own place, and no frame.
  if (!calls.empty() && calls.front() != nullptr && calls.front()->where == fault.where)
    calls = calls.subspan(1);
  add_values(fault, sources);
  std::vector<Frame> frames = script_frames(fault, calls, sources);
  if (!is_in_script(fault.where, sources) && !frames.empty()) {
    const Site& call = *frames.front().call;
    if (fault.where) fault.message = fmt::format("in '{}': {}", call.name, fault.message);
    fault.where = call.where;
    frames.erase(frames.begin());
  }
  std::vector<Error::Call> stack;
  for (std::size_t i = 0; i < frames.size(); ++i) {
    stack.push_back({frames[i].call->name, place_of(frames[i].call->where, sources), frames[i].times});
    if (i < shown_at_each_end || frames.size() - i <= shown_at_each_end) {
      add_frame(fault, frames[i]);
    } else if (i == shown_at_each_end) {
      fault.note({}, "and in {} more calls", frames.size() - 2 * shown_at_each_end);
    }
  }
  return stack;
}

}  // namespace accsh::engine
