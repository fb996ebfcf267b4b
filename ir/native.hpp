// What sema needs to link a program to native libraries.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "ir/builtin.hpp"
#include "ir/types.hpp"

namespace accsh::ir {

/// Both builtins take (the handle of a layout, function, place for the result, arguments...).
namespace native_call {

constexpr std::string_view direct = "__accsh_call_native";

/// It stands in the `then` of an `If` that tests a pointer, and whose `otherwise` calls a script function
/// through it. A kernel keeps only that.
constexpr std::string_view through_pointer = "__accsh_call_native_pointer";

}  // namespace native_call

struct NativeSymbol {
  std::uint64_t address = 0;
  bool is_function = false;
  std::uint64_t size = 0;  ///< Of a variable. 0 if each thread has its own.
};

class NativeLinker {
 public:
  virtual ~NativeLinker() = default;

  [[nodiscard]] virtual std::optional<NativeSymbol> find(std::string_view name) = 0;

  /// One of `native_call`.
  [[nodiscard]] virtual const Builtin& builtin(std::string_view name) const = 0;

  /// Describes a call to those builtins, for as long as the engine lasts.
  [[nodiscard]] virtual const void* layout(const Type& result, std::span<const Type* const> arguments) = 0;
};

}  // namespace accsh::ir
