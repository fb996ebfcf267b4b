// The host program's functions that scripts can call.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "engine/marshal.hpp"
#include "engine/session.hpp"

namespace accsh::engine {

/// Arguments are passed in arrays of this size, so that a call allocates nothing.
constexpr std::size_t most_parameters = 32;

/// Throws a `Fault` for a signature that C cannot have, or that is too long.
void require_callable(std::string_view name, detail::Signature signature);

/// Each is an ordinary function of the program, which hands its arguments to the builtin `__host_function`.
class Callbacks {
 public:
  Callbacks(const Border& border, const HostTypes& types)
      : border_(border), session_(border.session), types_(types) {}

  /// Throws a `Fault` if scripts cannot have the name.
  void define(std::string_view name, detail::Signature signature, detail::Callback callback);

  /// Serves `__host_function(number, place for the result, arguments...)`. A script can call that too, so
  /// nothing about the call is trusted.
  void call(runtime::Call& call);

 private:
  struct Entry {
    std::string prototype;
    std::vector<Passage> signature;
    std::vector<Site> sites;  ///< What messages call each of `signature`.
    detail::Callback callback;
    KeptText result;
  };

  [[nodiscard]] std::string definition(const Entry& entry, std::size_t number) const;
  [[nodiscard]] Entry& entry_for(const runtime::Call& call);

  Border border_;
  Session& session_;
  const HostTypes& types_;
  std::deque<Entry> entries_;
  std::map<std::string, std::size_t, std::less<>> numbers_;
};

}  // namespace accsh::engine
