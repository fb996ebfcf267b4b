// The variables that the host program reads, writes, or binds to memory of its own.
#pragma once

#include <map>
#include <span>
#include <string>

#include "engine/marshal.hpp"
#include "engine/session.hpp"

namespace accsh::engine {

/// A bound array is a global of run-time size, whose address and extents code reads from memory. A bound
/// number or struct is an ordinary global that has been moved. The members throw a `Fault`.
class Variables {
 public:
  Variables(const Border& border, const HostTypes& types)
      : border_(border), session_(border.session), types_(types), loans_(border.loans) {}

  void get(std::string_view name, Passage passage, Receiver value);
  void set(std::string_view name, Passage passage, View value);

  /// As `get`, for a variable whose memory is `object`.
  void read(const ir::Variable& variable, runtime::Pointer object, Passage passage, Receiver value);

  /// Makes a variable that can be `set` to such a value.
  void define(std::string_view name, Passage passage);

  // No script may be running, and no work be queued, for these.

  /// Takes effect at `settle`, so that two names can trade their memory and keep its copies on devices.
  void bind(std::string_view name, Passage passage, View memory, std::span<const std::size_t> extents);
  void unbind(std::string_view name);
  void settle();

 private:
  struct Binding {
    std::string declaration;
    HostRange range;
    std::vector<std::uint64_t> extents;  ///< None for a number or a struct.
    bool is_bound = false;
  };

  [[nodiscard]] const ir::Variable& find(std::string_view name) const;
  [[nodiscard]] runtime::Pointer& cell_of(const ir::Variable& variable) const;
  [[nodiscard]] Fault mismatch(const ir::Variable& variable, Passage passage, std::string_view action) const;
  void declare(std::string_view name, Passage passage, const Binding& binding);
  void end_unbound_loans();
  void require_apart() const;
  void point(const ir::Variable& variable, runtime::Pointer memory);
  void set_extents(const ir::Variable& array, const Binding& binding);

  Border border_;
  Session& session_;
  const HostTypes& types_;
  Loans& loans_;
  std::map<std::string, Binding, std::less<>> bindings_;
  std::map<std::string, KeptText, std::less<>> texts_;
};

}  // namespace accsh::engine
