#include "stdlib/state.hpp"

#include <utility>

#include "runtime/faults.hpp"

namespace accsh::stdlib {

using runtime::Pointer;

Generators::Generators() { ::initstate_r(1, words.data(), words.size(), &additive); }

State::State(runtime::Runtime& owner, Options chosen)
    : runtime(owner), options(std::move(chosen)), streams(owner, options.allow_files, options.owns_process) {}

Pointer State::make_object(std::uint64_t size) {
  const runtime::Allocation* object = runtime.memory().allocate(size, 16, runtime::Origin::library, nullptr);
  if (object == nullptr) runtime::fail_object_size(nullptr, size);
  return object->pointer();
}

Pointer State::make_string(std::string_view text) {
  const Pointer copy = make_object(text.size() + 1);
  text.copy(reinterpret_cast<char*>(copy.address), text.size());
  return copy;
}

Pointer State::static_object(std::string_view name, std::uint64_t size) {
  const std::scoped_lock lock(objects_mutex_);
  if (const auto found = static_objects_.find(name); found != static_objects_.end()) return found->second;
  return static_objects_.emplace(name, make_object(size)).first->second;
}

Pointer State::intern(std::string_view text) {
  const std::scoped_lock lock(objects_mutex_);
  if (const auto found = strings_.find(text); found != strings_.end()) return found->second;
  if (!runtime.memory().charge(text.size() + map_entry_bytes))
    runtime::fail_object_size(nullptr, text.size());
  return strings_.emplace(text, make_string(text)).first->second;
}

void State::drop_exit_handlers(std::size_t count) {
  const std::scoped_lock lock(mutex);
  if (count >= exit_handlers.size()) return;
  runtime.memory().refund((exit_handlers.size() - count) * exit_handler_bytes);
  exit_handlers.resize(count);
  if (count == 0) exit_handlers.shrink_to_fit();
}

std::optional<std::string> State::environment_value(const std::string& name) {
  const std::scoped_lock lock(mutex);
  if (const auto own = environment.find(name); own != environment.end()) return own->second;
  const char* value = options.allow_environment ? std::getenv(name.c_str()) : nullptr;
  if (value == nullptr) return std::nullopt;
  return value;
}

MainArguments State::arguments() {
  const auto make_list = [&](std::span<const std::string> strings) {
    const runtime::Pointer list = make_object((strings.size() + 1) * sizeof(runtime::Address));
    auto* slot = reinterpret_cast<runtime::Address*>(list.address);
    for (const std::string& text : strings) *slot++ = make_string(text).address;
    return list;
  };
  std::call_once(has_arguments, [&] {
    main_arguments = {static_cast<int>(options.arguments.size()), make_list(options.arguments),
                      make_list({})};
  });
  return main_arguments;
}

}  // namespace accsh::stdlib
