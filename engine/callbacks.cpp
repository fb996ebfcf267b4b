#include "engine/callbacks.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "engine/host_names.hpp"
#include "runtime/faults.hpp"

namespace accsh::engine {
namespace {

using TypeKind = detail::Type::Kind;

/// The number, and the place for the result.
constexpr std::size_t leading_arguments = 2;

bool is_struct(Passage passage) {
  return passage.way == Way::value && passage.type->kind == TypeKind::record;
}

/// What a `...` makes of an argument.
Scalar promoted(Passage passage) {
  if (passage.way != Way::value || is_struct(passage)) return Scalar::ptr;
  const Scalar type = scalar_of(*passage.type);
  if (type == Scalar::f32) return Scalar::f64;
  return size_of(type) < size_of(Scalar::i32) ? Scalar::i32 : type;
}

}  // namespace

void require_callable(std::string_view name, detail::Signature signature) {
  if (signature.size() - 1 > most_parameters) {
    throw Fault(Kind::limit, {}, "'{}' has {} parameters, and the most is {}; pass a struct", name,
                signature.size() - 1, most_parameters);
  }
  const auto is_array = [](Passage each) {
    return each.way == Way::value && each.type->kind == TypeKind::array;
  };
  if (std::ranges::any_of(signature, is_array)) {
    throw Fault(Kind::type, {}, "'{}' would pass an array by value, which C cannot; use a std::span", name);
  }
  for (const Passage each : signature) {
    if (each.way == Way::function) require_callable(name, {each.type->signature, each.type->signature_size});
  }
}

void Callbacks::define(std::string_view name, detail::Signature signature, detail::Callback callback) {
  require_callable(name, signature);
  if (session_.compiler().analyzer().find_variable(name) != nullptr)
    throw Fault(Kind::link, {}, "'{}' is a variable already; give the function another name", name);

  Entry entry;
  entry.prototype = types_.declaration(signature, std::string(name));
  entry.signature.assign(signature.begin(), signature.end());
  entry.sites.push_back({{}, "the result"});
  for (std::size_t index = 1; index < signature.size(); ++index)
    entry.sites.push_back({{}, fmt::format("argument {}", index)});
  entry.callback = std::move(callback);

  // Code that was compiled for another prototype goes on calling the function that had it.
  const auto earlier = numbers_.find(name);
  if (earlier != numbers_.end() && entries_[earlier->second].prototype == entry.prototype) {
    Entry& kept = entries_[earlier->second];
    kept.signature = std::move(entry.signature);
    kept.callback = std::move(entry.callback);
    return;
  }
  declare_for_host(session_, name, definition(entry, entries_.size()), true);
  ir::Function* function = session_.compiler().analyzer().find_function(name);
  if (function == nullptr) throw undefined(session_, name, true);
  function->is_library = true;
  numbers_[std::string(name)] = entries_.size();
  entries_.push_back(std::move(entry));
}

std::string Callbacks::definition(const Entry& entry, std::size_t number) const {
  std::string arguments;
  for (std::size_t index = 1; index < entry.signature.size(); ++index)
    arguments += fmt::format(", {}__{}", is_struct(entry.signature[index]) ? "&" : "", index);
  const Passage result = entry.signature[0];
  if (result.type->kind == TypeKind::none)
    return fmt::format("{}\n{{ __host_function({}, 0{}); }}", entry.prototype, number, arguments);
  return fmt::format("{}\n{{ {}; __host_function({}, &__0{}); return __0; }}", entry.prototype,
                     types_.declaration(result, "__0"), number, arguments);
}

Callbacks::Entry& Callbacks::entry_for(const runtime::Call& call) {
  const auto number = static_cast<std::size_t>(call.arguments[0].integer);
  const std::span types(call.types + leading_arguments, call.count - leading_arguments);
  if (number < entries_.size() &&
      std::ranges::equal(std::span(entries_[number].signature).subspan(1), types, {}, promoted)) {
    return entries_[number];
  }
  throw Fault(Kind::bad_call, call.site->where, "the host has no such function; call one by its name");
}

void Callbacks::call(runtime::Call& call) {
  Entry& entry = entry_for(call);
  runtime::Thread& thread = *call.thread;
  std::array<runtime::Value, most_parameters> values;
  std::array<View, most_parameters> views;
  for (std::size_t index = 0; index + 1 < entry.signature.size(); ++index) {
    const Passage passage = entry.signature[index + 1];
    runtime::Value& value = values[index] = call.arguments[leading_arguments + index];
    if (passage.way == Way::value && scalar_of(*passage.type) == Scalar::f32)
      value.f32 = static_cast<float>(value.f64);
    views[index] = view_of(thread, border_, entry.sites[index + 1], passage, value);
  }

  // The place is checked last, as the callback may run script code that frees it.
  auto store = [&](View result) {
    const Passage passage = entry.signature[0];
    runtime::Address address = 0;
    if (passage.way == Way::text) address = entry.result.replace(thread.memory(), result);
    if (passage.way == Way::handle) address = border_.handles.token_for(*passage.type, result);
    const std::size_t bytes = passage.way == Way::value ? passage.type->size : sizeof address;
    std::memcpy(runtime::checked_range(thread, entry.sites[0], call.arguments[1].pointer, bytes, true),
                passage.way == Way::value ? result.data : &address, bytes);
  };
  entry.callback(views.data(), Receiver::of(store));
}

}  // namespace accsh::engine
