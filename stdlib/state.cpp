#include "stdlib/state.hpp"

#include <utility>

#include "runtime/faults.hpp"

namespace accsh::stdlib {

using runtime::Pointer;

Generators::Generators() { ::initstate_r(1, words.data(), words.size(), &additive); }

State::State(runtime::Runtime& owner, Options chosen)
    : runtime(owner), options(std::move(chosen)), streams(owner, options.allow_files) {}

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
  return strings_.emplace(text, make_string(text)).first->second;
}

}  // namespace accsh::stdlib
