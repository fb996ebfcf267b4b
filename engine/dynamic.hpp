// Calls and values whose types the host program learns only from the script. All of it throws a `Fault`.
#pragma once

#include <accsh/dynamic.hpp>
#include <span>

#include "engine/callbacks.hpp"

namespace accsh::engine {

Prototype prototype_of(const ir::Function& function, const Sources& sources);

/// How a `Value` of this type leaves the script. A fault calls it `site`.
Passage passage_for(const Site& site, const ir::Type& type);

/// What came by `passage_for(type)`.
Value value_of(runtime::Thread& thread, const Border& border, const Site& site, const ir::Type& type,
               View view);

/// The signature and the views that a typed `Function` would have had for these arguments.
class DynamicArguments {
 public:
  DynamicArguments(const HostTypes& types, const ir::Function& function, const Site& site,
                   std::span<const Value> arguments);
  DynamicArguments(const DynamicArguments&) = delete;
  DynamicArguments& operator=(const DynamicArguments&) = delete;

  [[nodiscard]] detail::Signature signature() const { return signature_; }
  [[nodiscard]] const View* views() const { return views_.data(); }
  [[nodiscard]] bool has_device_memory() const;

 private:
  void add_number(const Value& value);
  void add_pointer(const Value& value);
  void add_buffer(const Buffer& buffer);
  void add(Passage passage, View view);
  [[nodiscard]] const ir::Type& wanted() const { return *function_.type->parameters[views_.size()]; }
  [[noreturn]] void refuse(std::string_view given) const;

  const HostTypes& types_;
  const ir::Function& function_;
  const Site& site_;
  std::vector<Passage> signature_;
  std::vector<View> views_;
  std::vector<runtime::Value> numbers_;  ///< `views_` points into it.
};

}  // namespace accsh::engine
