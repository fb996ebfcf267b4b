// What passes between host and script by identity: the host's opaque objects, and the script's functions.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "engine/host_types.hpp"
#include "engine/session.hpp"

namespace accsh::engine {

/// What a public `Function` holds. It finds its function again after each compilation.
struct Handle {
  std::shared_ptr<Embedding*> owner;  ///< Points to null once the engine has ended.
  Site site;                          ///< Has the function's name.
  std::vector<Passage> signature;     ///< Empty for a `DynamicFunction`.
  std::uint32_t index = 0;            ///< Of the function,
  std::uint64_t edition = 0;          ///< in this edition of the program.
  bool is_pointer = false;            ///< It keeps its index, whatever becomes of the name.
};

/// A script can make up any address, so none is trusted. The members throw a `Fault`.
class Handles {
 public:
  Handles(Session& session, const HostTypes& types, std::shared_ptr<Embedding*> owner)
      : session_(session), types_(types), owner_(std::move(owner)) {}

  /// What stands for a `std::shared_ptr` in scripts: an address with no memory, which no other object ever
  /// gets.
  runtime::Address token_for(const detail::Type& type, View pointer);

  /// A view of the `std::shared_ptr<void>` that a token stands for.
  [[nodiscard]] View object_at(const Site& site, const detail::Type& type, runtime::Address token) const;

  bool revoke(const void* object);

  /// A view of a `std::shared_ptr<Handle>` for the script's function, which now lasts as long as the engine.
  View function_at(const Site& site, const detail::Type& type, runtime::Address address);

 private:
  struct Object {
    std::shared_ptr<void> pointer;
    const detail::Type* type;
  };

  Session& session_;
  const HostTypes& types_;
  std::shared_ptr<Embedding*> owner_;
  std::uint64_t tokens_made_ = 0;
  std::map<runtime::Address, Object> objects_;
  std::multimap<const void*, runtime::Address> tokens_;  ///< An object has one for each type that it has had.
  std::map<std::pair<std::uint32_t, const detail::Type*>, std::shared_ptr<Handle>> functions_;
};

}  // namespace accsh::engine
