#include "interp/math_call.hpp"

#include <type_traits>
#include <utility>

#include "interp/registers.hpp"

namespace accsh::interp {
namespace {

using runtime::Value;

template <typename Result, typename... Parameters>
void call(void (*native)(), const Value* arguments, std::byte* result) {
  [&]<std::size_t... Index>(std::index_sequence<Index...>) {
    const auto function = reinterpret_cast<Result (*)(Parameters...)>(native);
    Frame{result}.set(0, function(read_bytes<Parameters>(arguments + Index)...));
  }(std::index_sequence_for<Parameters...>{});
}

/// Calls `choose` with a value of the C++ type that passes `type`. All integers pass as 64 bits.
MathCaller with_type(Scalar type, const auto& choose) {
  switch (type) {
    case Scalar::f32: return choose(0.0F);
    case Scalar::f64: return choose(0.0);
    case Scalar::f80: return choose(0.0L);
    default: return is_integer(type) ? choose(std::int64_t{}) : nullptr;
  }
}

/// Adds the types of the remaining parameters to those that are `Known`.
template <typename Result, typename... Known>
MathCaller complete(std::span<const Scalar> remaining) {
  if (remaining.empty()) return &call<Result, Known...>;
  return with_type(remaining.front(), [&]<typename Next>(Next) -> MathCaller {
    constexpr bool is_uniform = std::is_same_v<Next, Result> && (std::is_same_v<Known, Result> && ...);
    if constexpr (sizeof...(Known) < (is_uniform ? 3 : 2)) {
      return complete<Result, Known..., Next>(remaining.subspan(1));
    } else {
      return nullptr;
    }
  });
}

}  // namespace

MathCaller find_math_caller(const Signature& signature) {
  return with_type(signature.result,
                   [&]<typename Result>(Result) { return complete<Result>(signature.parameters); });
}

}  // namespace accsh::interp
