#include "engine/handles.hpp"

#include "ir/function_at.hpp"

namespace accsh::engine {
namespace {

/// Above all memory, and apart from the addresses of functions and of the library's own tokens.
constexpr runtime::Address first_token = 0x0A00'0000'0000'0000;

/// So that no arithmetic on one token is likely to give another.
constexpr std::uint64_t token_spacing = 1 << 16;

}  // namespace

runtime::Address Handles::token_for(const detail::Type& type, View pointer) {
  std::shared_ptr<void> object = type.share(pointer.data);
  if (object == nullptr) return 0;
  for (auto [known, end] = tokens_.equal_range(object.get()); known != end; ++known) {
    if (objects_.at(known->second).type == &type) return known->second;
  }
  const runtime::Address token = first_token + token_spacing * tokens_made_++;
  tokens_.emplace(object.get(), token);
  objects_.emplace(token, Object{std::move(object), &type});
  return token;
}

View Handles::object_at(const Site& site, const detail::Type& type, runtime::Address token) const {
  static const std::shared_ptr<void> none;
  if (token == 0) return {&none};
  const auto found = objects_.find(token);
  if (found != objects_.end() && found->second.type == &type) return {&found->second.pointer};
  const std::uint64_t offset = token - first_token;
  if (found == objects_.end() && offset % token_spacing == 0 && offset / token_spacing < tokens_made_)
    throw Fault(Kind::use_after_free, site.where, "'{}' is a handle that the host has revoked", site.name);
  throw Fault(Kind::type, site.where, "'{}' is not a '{}' that the host has given", site.name,
              types_.declaration(type, "*"));
}

bool Handles::revoke(const void* object) {
  // The object's destructor is the host's code, and may come back here.
  std::vector<std::shared_ptr<void>> last_owners;
  for (auto [known, end] = tokens_.equal_range(object); known != end; ++known)
    last_owners.push_back(std::move(objects_.extract(known->second).mapped().pointer));
  return tokens_.erase(object) != 0;
}

View Handles::function_at(const Site& site, const detail::Type& type, runtime::Address address) {
  static const std::shared_ptr<Handle> none;
  if (address == 0) return {&none};
  const ir::Function* function = ir::function_at(session_.compiler().program(), address);
  if (function == nullptr || !function->is_defined || function->type == nullptr ||
      !function->is_address_taken || address != function_address(function->index) ||
      !types_.matches(type, *function->type)) {
    throw Fault(Kind::bad_call, site.where, "'{}' does not point to a function of the type '{}'", site.name,
                types_.declaration(type, ""));
  }
  std::shared_ptr<Handle>& handle = functions_[{function->index, &type}];
  if (handle == nullptr) {
    session_.keep(*function);
    handle =
        std::make_shared<Handle>(Handle{.owner = owner_,
                                        .site = {{}, function->name},
                                        .signature = {type.signature, type.signature + type.signature_size},
                                        .index = function->index,
                                        .is_pointer = true});
  }
  return {&handle};
}

}  // namespace accsh::engine
