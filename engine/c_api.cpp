// <accsh/c_api.h>, on the same `Embedding` as the C++ API. No exception leaves it.
#include <accsh/c_api.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <optional>
#include <utility>

#include "engine/embedding.hpp"
#include "engine/report.hpp"

using namespace accsh;
using namespace accsh::engine;

// NOLINTBEGIN(readability-identifier-naming): the names are C's.
struct accsh_function {
  accsh_engine* engine = nullptr;
  std::shared_ptr<Handle> handle;
};

struct accsh_engine {
  std::optional<Error> failure;
  accsh_error error{};  ///< Points into `failure`.
  std::string text;     ///< The latest that a script has given.
  std::map<std::pair<std::string, std::vector<accsh_type>>, accsh_function> functions;
  std::optional<Engine> engine;
  unsigned uses = 0;  ///< Calls that are under way. If `engine` ends meanwhile, the last one deletes this.
};
// NOLINTEND(readability-identifier-naming)

namespace {

template <typename... Types>
constexpr std::array types_of{&detail::type_of<Types>...};

/// By `accsh_type`.
constexpr auto element_types =
    types_of<void, bool, char, std::int8_t, std::uint8_t, std::int16_t, std::uint16_t, std::int32_t,
             std::uint32_t, std::int64_t, std::uint64_t, float, double>;

Passage passage_of(accsh_type type) {
  if (type == ACCSH_TEXT) return detail::Convert<const char*>::passage;
  const accsh_type element = type & ~(ACCSH_SPAN | ACCSH_DEVICE_SPAN | ACCSH_CONST);
  if (element >= element_types.size() || (element == ACCSH_VOID && type != ACCSH_VOID))
    throw Fault(Kind::usage, {}, "{:#x} is no accsh_type; see c_api.h", type);
  const Way way = (type & ACCSH_DEVICE_SPAN) != 0 ? Way::device_span
                  : (type & ACCSH_SPAN) != 0      ? Way::span
                                                  : Way::value;
  return {way, element_types[element], (type & ACCSH_CONST) != 0};
}

Passage object_passage_of(accsh_type type) {
  if (type == ACCSH_VOID)
    throw Fault(Kind::usage, {}, "only a function's result can have the type ACCSH_VOID");
  return passage_of(type);
}

template <typename T>
T* required(T* pointer, std::string_view what) {
  if (pointer == nullptr) throw Fault(Kind::usage, {}, "the argument '{}' is null", what);
  return pointer;
}

template <typename T>
std::span<const T> list_of(const T* items, std::size_t count, std::string_view what) {
  return {count == 0 ? items : required(items, what), count};
}

std::vector<Passage> signature_of(accsh_type result, std::span<const accsh_type> parameters) {
  std::vector<Passage> signature{passage_of(result)};
  for (const accsh_type type : parameters) signature.push_back(object_passage_of(type));
  return signature;
}

View view_of(Passage passage, const accsh_value& value) {
  if (passage.way == Way::value) return {&value};
  if (passage.way == Way::text) return detail::Convert<const char*>::give(value.text);
  return {value.span.data, value.span.count};
}

accsh_value value_of(Passage passage, View view) {
  accsh_value value{.span = {}};
  if (passage.way == Way::value) {
    std::memcpy(&value, view.data, passage.type->size);
    if (passage.type->kind == detail::Type::Kind::boolean) value.boolean = detail::Convert<bool>::take(view);
  } else if (passage.way == Way::text) {
    value.text = static_cast<const char*>(view.data);
  } else {
    value.span = {const_cast<void*>(view.data), view.count};
  }
  return value;
}

/// Where a value from a script goes, if anywhere.
struct Destination {
  accsh_engine& engine;
  Passage passage;
  accsh_value* value;

  void operator()(View view) {
    if (passage.way == Way::text)
      view.data = engine.text.assign(static_cast<const char*>(view.data), view.count).c_str();
    if (value != nullptr) *value = value_of(passage, view);
  }
};

/// Gives whether `action` succeeded, and otherwise keeps its error.
template <typename Action>
bool attempt(accsh_engine& engine, const Action& action) {
  const auto keep = [&](Error error) {
    const Error& kept = engine.failure.emplace(std::move(error));
    engine.error = {static_cast<int>(kept.phase()),
                    kept.kind().c_str(),
                    kept.what(),
                    kept.file().c_str(),
                    kept.line(),
                    kept.column()};
    return false;
  };
  try {
    action();
    return true;
  } catch (const Error& error) {
    return keep(error);
  } catch (const Fault& fault) {
    return keep(refusal(fault));
  } catch (const std::bad_alloc&) {
    return keep(refusal({Kind::out_of_memory, {}, "accsh has run out of memory"}));
  } catch (const std::exception& exception) {
    return keep(refusal({Kind::internal, {}, "{}", exception.what()}));
  }
}

/// An engine that could not be made goes on failing with that error.
template <typename Action>
bool use(accsh_engine* engine, const Action& action) {
  if (engine == nullptr || !engine->engine) return false;
  ++engine->uses;
  const bool is_done =
      attempt(*engine, [&] { action(*Embedding::Use(Backstage::embedding_of(*engine->engine))); });
  if (--engine->uses == 0 && !engine->engine) delete engine;
  return is_done;
}

std::vector<std::string> strings_of(const char* const* list) {
  std::vector<std::string> strings;
  while (list != nullptr && *list != nullptr) strings.emplace_back(*list++);
  return strings;
}

std::chrono::nanoseconds duration_of(double seconds) {
  constexpr double century = 100 * 365.25 * 24 * 3600;
  if (!(seconds >= 0))
    throw Fault(Kind::usage, {}, "the time limit is {}; give seconds, or 0 for none", seconds);
  return std::chrono::ceil<std::chrono::nanoseconds>(
      std::chrono::duration<double>(std::min(seconds, century)));
}

EventCallback event_callback_of(const accsh_options& options) {
  if (options.on_event == nullptr) return nullptr;
  return [options](const Event& event) {
    const accsh_event plain{static_cast<int>(event.what),
                            event.name.c_str(),
                            event.place.file.c_str(),
                            event.place.line,
                            event.start,
                            event.seconds,
                            event.bytes};
    options.on_event(options.context, &plain);
  };
}

Options options_of(const accsh_options* given) {
  accsh_options options{};
  if (given != nullptr) {
    if (given->size < sizeof options.size || given->size > sizeof options)
      throw Fault(Kind::usage, {}, "accsh_options has the size {}; set it to {}, its sizeof", given->size,
                  sizeof options);
    std::memcpy(&options, given, given->size);
  }
  if (options.device < ACCSH_DEVICE_AUTO || options.device > ACCSH_DEVICE_INTERP)
    throw Fault(Kind::usage, {}, "{} is no device; use one of ACCSH_DEVICE_...", options.device);
  const auto forward_to = [context = options.context](accsh_text_callback callback) -> TextCallback {
    if (callback == nullptr) return nullptr;
    return [=](std::string_view text) { callback(context, text.data(), text.size()); };
  };
  return {.device = static_cast<Device>(options.device),
          .threads = options.threads,
          .defines = strings_of(options.defines),
          .include_paths = strings_of(options.include_paths),
          .allow = {.files = (options.allow & ACCSH_ALLOW_FILES) != 0,
                    .environment = (options.allow & ACCSH_ALLOW_ENVIRONMENT) != 0,
                    .processes = (options.allow & ACCSH_ALLOW_PROCESSES) != 0,
                    .native_libraries = (options.allow & ACCSH_ALLOW_NATIVE_LIBRARIES) != 0},
          .time_limit = duration_of(options.time_limit),
          .memory_limit = options.memory_limit,
          .device_memory_limit = options.device_memory_limit,
          .on_output = forward_to(options.on_output),
          .on_error_output = forward_to(options.on_error_output),
          .on_warning = forward_to(options.on_warning),
          .on_event = event_callback_of(options),
          .libraries = strings_of(options.libraries),
          .library_paths = strings_of(options.library_paths)};
}

detail::Callback adapt(const std::vector<Passage>& signature, accsh_callback callback, void* context) {
  return [=](const View* views, Receiver take) {
    std::array<accsh_value, most_parameters> arguments;
    for (std::size_t index = 1; index < signature.size(); ++index)
      arguments[index - 1] = value_of(signature[index], views[index - 1]);
    accsh_value result{.span = {}};
    if (const char* message = callback(context, arguments.data(), &result))
      throw Fault(Kind::bad_call, {}, "{}", message);
    if (signature[0].type->kind != detail::Type::Kind::none) take(view_of(signature[0], result));
  };
}

void store_status(int* place, int status) {
  if (place != nullptr) *place = status;
}

}  // namespace

bool accsh_create(const accsh_options* options, accsh_engine** engine) {
  if (engine == nullptr) return false;
  accsh_engine* made = *engine = new (std::nothrow) accsh_engine;
  return made != nullptr && attempt(*made, [&] { made->engine.emplace(options_of(options)); });
}

void accsh_destroy(accsh_engine* engine) {
  if (engine != nullptr && engine->uses != 0) return engine->engine.reset();
  delete engine;
}

const accsh_error* accsh_last_error(const accsh_engine* engine) {
  static constexpr accsh_error no_engine{ACCSH_PHASE_SETUP, "usage",
                                         "accsh: error: there is no engine [usage]\n", ""};
  if (engine == nullptr) return &no_engine;
  return engine->failure ? &engine->error : nullptr;
}

bool accsh_eval(accsh_engine* engine, const char* source, const char* name, int* status) {
  return use(engine, [&](Embedding& embedding) {
    store_status(status, embedding.eval({name != nullptr ? name : "<eval>", required(source, "source")}));
  });
}

bool accsh_eval_file(accsh_engine* engine, const char* path, int* status) {
  return use(engine,
             [&](Embedding& embedding) { store_status(status, embedding.eval({required(path, "path")})); });
}

bool accsh_get(accsh_engine* engine, const char* name, accsh_type type, accsh_value* value) {
  return use(engine, [&](Embedding& embedding) {
    Destination destination{*engine, object_passage_of(type), required(value, "value")};
    embedding.get(required(name, "name"), destination.passage, Receiver::of(destination));
  });
}

bool accsh_set(accsh_engine* engine, const char* name, accsh_type type, const accsh_value* value) {
  return use(engine, [&](Embedding& embedding) {
    const Passage passage = object_passage_of(type);
    if (passage.way != Way::value && passage.way != Way::text)
      throw Fault(Kind::usage, {}, "accsh_set copies a number or text; to share memory, bind it");
    embedding.set(required(name, "name"), passage, view_of(passage, *required(value, "value")));
  });
}

bool accsh_bind(accsh_engine* engine, const char* name, accsh_type type, const void* data, size_t rank,
                const size_t* extents) {
  return use(engine, [&](Embedding& embedding) {
    Passage passage = object_passage_of(type);
    if (passage.way == Way::text)
      throw Fault(Kind::usage, {}, "text cannot be bound; set it, or bind its characters");
    if (passage.way == Way::value) passage.way = rank == 0 ? Way::reference : Way::span;
    const std::span shape = list_of(extents, rank, "extents");
    std::size_t count = 1;
    for (const std::size_t extent : shape) count *= extent;
    embedding.bind(required(name, "name"), passage, {data, count}, shape);
  });
}

bool accsh_unbind(accsh_engine* engine, const char* name) {
  return use(engine, [&](Embedding& embedding) { embedding.unbind(required(name, "name")); });
}

bool accsh_define(accsh_engine* engine, const char* name, accsh_type result, size_t count,
                  const accsh_type* parameters, accsh_callback callback, void* context) {
  return use(engine, [&](Embedding& embedding) {
    const std::vector<Passage> signature = signature_of(result, list_of(parameters, count, "parameters"));
    if (signature[0].way != Way::value && signature[0].way != Way::text)
      throw Fault(Kind::usage, {}, "a host function can return a number or text; to share memory, bind it");
    embedding.define(required(name, "name"), signature,
                     adapt(signature, required(callback, "callback"), context));
  });
}

accsh_function* accsh_find_function(accsh_engine* engine, const char* name, accsh_type result, size_t count,
                                    const accsh_type* parameters) {
  accsh_function* function = nullptr;
  use(engine, [&](Embedding& embedding) {
    const std::span types = list_of(parameters, count, "parameters");
    const accsh_function found{engine,
                               embedding.function(required(name, "name"), signature_of(result, types))};
    std::vector<accsh_type> key(types.begin(), types.end());
    key.push_back(result);
    function = &engine->functions.try_emplace({name, std::move(key)}, found).first->second;
  });
  return function;
}

bool accsh_call(accsh_function* function, const accsh_value* arguments, accsh_value* result) {
  if (function == nullptr) return false;
  return use(function->engine, [&](Embedding& embedding) {
    const std::vector<Passage>& signature = function->handle->signature;
    const std::span values = list_of(arguments, signature.size() - 1, "arguments");
    std::array<View, most_parameters> views;
    for (std::size_t index = 0; index < values.size(); ++index)
      views[index] = view_of(signature[index + 1], values[index]);
    Destination destination{*function->engine, signature[0], result};
    embedding.call(*function->handle, views.data(), Receiver::of(destination));
  });
}

bool accsh_wait(accsh_engine* engine) {
  return use(engine, [](Embedding& embedding) { embedding.wait(); });
}

void accsh_interrupt(accsh_engine* engine) {
  if (engine != nullptr && engine->engine) engine->engine->interrupt();
}
