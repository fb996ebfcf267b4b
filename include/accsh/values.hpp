// How values of C++ reach a script, and come back. <accsh/accsh.hpp> includes this, and says which do.
#pragma once

#include <array>
#include <bit>
#include <complex>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <optional>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

namespace accsh {

/// `size` elements in the GPU's memory, as from `cudaMalloc` or `cuMemAlloc`. It owns nothing.
template <typename T>
struct DeviceSpan {
  T* data = nullptr;
  std::size_t size = 0;
};

template <typename T>
DeviceSpan(T*, std::size_t) -> DeviceSpan<T>;

/// Nothing in here is for applications to name.
namespace detail {

struct Passage;

/// The layout of an object. That of a struct is told from others by its address.
struct Type {
  enum class Kind {
    none,
    boolean,
    character,
    signed_integer,
    unsigned_integer,
    real,
    complex,
    record,
    array,
    handle,
    function
  };

  Kind kind = Kind::none;
  std::size_t size = 0;
  std::size_t align = 1;
  const Type* element = nullptr;  ///< Of an array.

  /// Of a handle: copies a `std::shared_ptr` to it.
  std::shared_ptr<void> (*share)(const void* pointer) = nullptr;

  /// Of a function: the result, then each parameter.
  const Passage* signature = nullptr;
  std::size_t signature_size = 0;
};

template <typename T>
struct ElementOf {};
template <typename T, std::size_t count>
struct ElementOf<T[count]> : std::remove_cv<T> {};
template <typename T, std::size_t count>
struct ElementOf<std::array<T, count>> : std::remove_cv<T> {};

template <typename T>
concept Array = requires { typename ElementOf<T>::type; };
template <typename T>
concept Complex = std::same_as<T, std::complex<typename T::value_type>>;
template <typename T>
concept Text =
    std::same_as<T, std::string> || std::same_as<T, std::string_view> || std::same_as<T, const char*>;

template <typename T>
constexpr Type describe();

template <typename T>
inline constexpr Type type_of = describe<T>();

template <typename T>
constexpr Type describe() {
  using enum Type::Kind;
  if constexpr (std::is_void_v<T>) {
    return {};
  } else if constexpr (Array<T>) {
    return {array, sizeof(T), alignof(T), &type_of<typename ElementOf<T>::type>};
  } else if constexpr (std::is_enum_v<T>) {
    return describe<std::underlying_type_t<T>>();
  } else if constexpr (std::same_as<T, bool> || std::same_as<T, char>) {
    return {std::same_as<T, bool> ? boolean : character, 1, 1};
  } else if constexpr (std::integral<T>) {
    static_assert(sizeof(T) <= 8, "scripts have no integers of more than 64 bits");
    return {std::is_signed_v<T> ? signed_integer : unsigned_integer, sizeof(T), alignof(T)};
  } else if constexpr (std::floating_point<T> || Complex<T>) {
    return {Complex<T> ? complex : real, sizeof(T), alignof(T)};
  } else {
    static_assert(std::is_class_v<T> && std::is_trivially_copyable_v<T> && std::is_standard_layout_v<T>,
                  "a script can share only numbers, plain structs and arrays of those; pass others' "
                  "elements as a std::span");
    return {record, sizeof(T), alignof(T)};
  }
}

/// How something is passed: an argument, a result, a variable or a binding.
struct Passage {
  enum class Way { value, text, reference, span, device_span, pointer, handle, function, address };

  Way way = Way::value;
  const Type* type = nullptr;  ///< Of the value, or of each element.
  bool is_const = false;
};

/// What is passed. It points to the value, the characters or the elements, and copies none.
struct View {
  const void* data = nullptr;
  std::size_t count = 1;
};

/// Takes a view that lasts only for the call.
struct Receiver {
  void (*take)(void* place, View view) = nullptr;
  void* place = nullptr;

  template <typename Callable>
  static Receiver of(Callable& callable) {
    return {[](void* callee, View view) { (*static_cast<Callable*>(callee))(view); }, &callable};
  }

  void operator()(View view) const { take(place, view); }
};

/// The result, then each parameter.
using Signature = std::span<const Passage>;
using Callback = std::function<void(const View* arguments, Receiver result)>;

template <typename T>
constexpr Passage passage_of(Passage::Way way) {
  return {way, &type_of<std::remove_cv_t<T>>, std::is_const_v<T>};
}

template <typename T>
T* elements_of(View view) {
  return static_cast<T*>(const_cast<void*>(view.data));
}

/// `give` makes the view of a C++ value, and `take` the value of a view.
template <typename T>
struct Convert {
  static constexpr Passage passage = passage_of<T>(Passage::Way::value);
  static View give(const T& value) { return {&value}; }
  static T take(View view) {
    std::array<unsigned char, sizeof(T)> bytes;
    std::memcpy(bytes.data(), view.data, sizeof(T));
    if constexpr (std::same_as<T, bool>) {
      return bytes[0] != 0;
    } else {
      return std::bit_cast<T>(bytes);
    }
  }
};

template <>
struct Convert<void> {
  static constexpr Passage passage = passage_of<void>(Passage::Way::value);
};

template <Text T>
struct Convert<T> {
  static constexpr Passage passage = passage_of<const char>(Passage::Way::text);
  static View give(std::string_view text) { return {text.empty() ? "" : text.data(), text.size()}; }
  static View give(const char* text) { return {text, text != nullptr ? std::strlen(text) : 0}; }
  static T take(View view) {
    if constexpr (std::is_pointer_v<T>) {
      return elements_of<const char>(view);
    } else {
      return T(elements_of<const char>(view), view.count);
    }
  }
};

template <typename T>
struct Convert<const T&> : Convert<T> {};

template <typename T>
  requires(!std::is_const_v<T>)
struct Convert<T&> {
  static constexpr Passage passage = passage_of<T>(Passage::Way::reference);
  static View give(T& object) { return {&object}; }
  static T& take(View view) { return *elements_of<T>(view); }
};

template <typename T>
struct Convert<std::span<T>> {
  static constexpr Passage passage = passage_of<T>(Passage::Way::span);
  static View give(std::span<T> span) { return {span.data(), span.size()}; }
  static std::span<T> take(View view) { return {elements_of<T>(view), view.count}; }
};

template <typename T>
struct Convert<DeviceSpan<T>> {
  static constexpr Passage passage = passage_of<T>(Passage::Way::device_span);
  static View give(DeviceSpan<T> span) { return {span.data, span.size}; }
  static DeviceSpan<T> take(View view) { return {elements_of<T>(view), view.count}; }
};

template <typename T>
  requires(!Text<T*>)
struct Convert<T*> {
  static constexpr Passage passage = passage_of<T>(Passage::Way::pointer);
  static View give(T* pointer) { return {pointer}; }
  static T* take(View /*view*/) {
    static_assert(!std::is_pointer_v<T*>, "a script's pointer comes with its bounds: take a std::span");
    return nullptr;
  }
};

template <typename T>
struct Convert<std::shared_ptr<T>> {
  static std::shared_ptr<void> share(const void* pointer) {
    return std::const_pointer_cast<std::remove_const_t<T>>(*static_cast<const std::shared_ptr<T>*>(pointer));
  }
  static constexpr Type type{.kind = Type::Kind::handle, .size = sizeof(void*), .share = share};
  static constexpr Passage passage{Passage::Way::handle, &type};
  static View give(const std::shared_ptr<T>& object) { return {&object}; }
  static std::shared_ptr<T> take(View view) {
    return std::static_pointer_cast<T>(*elements_of<const std::shared_ptr<void>>(view));
  }
};

/// Whether the script gets something of its own, and no loan of the host's memory.
constexpr bool is_copied(Passage passage) {
  using enum Passage::Way;
  return passage.way == value || passage.way == text || passage.way == handle;
}

template <typename... Types>
inline constexpr std::array<Passage, sizeof...(Types)> signature_of{Convert<Types>::passage...};

/// Whether a `T` can be had from what a script has left behind, with no view of it kept.
template <typename T>
concept Lasting = !std::is_reference_v<T> && !std::same_as<T, std::string_view> && !std::is_pointer_v<T>;

/// Calls `fetch` with a receiver, and gives what that received.
template <typename T, typename Fetch>
T receive(const Fetch& fetch) {
  static_assert(Lasting<T>, "take a script's text as a std::string, and its other pointers as a std::span");
  if constexpr (std::is_void_v<T>) {
    fetch(Receiver{});
  } else {
    std::optional<T> value;
    auto take = [&](View view) { value.emplace(Convert<T>::take(view)); };
    fetch(Receiver::of(take));
    return std::move(*value);
  }
}

/// Fits a callable, whose signature is that of a `std::function`, to calls from scripts.
template <typename Function>
struct Adapter;

template <typename Result, typename... Parameters>
struct Adapter<std::function<Result(Parameters...)>> {
  static constexpr Signature signature = signature_of<Result, Parameters...>;
  static_assert(
      is_copied(signature[0]),
      "a host function can return a number, a plain struct, text or a handle; to share memory, bind it");

  template <typename Callable>
  static void call(Callable& callable, const View* arguments, Receiver result) {
    [&]<std::size_t... index>(std::index_sequence<index...>) {
      if constexpr (std::is_void_v<Result>) {
        callable(Convert<Parameters>::take(arguments[index])...);
      } else {
        result(Convert<Result>::give(callable(Convert<Parameters>::take(arguments[index])...)));
      }
    }(std::index_sequence_for<Parameters...>{});
  }
};

/// A vector, a span, an array or the like, whose elements outlast the expression that names it.
template <typename T>
concept Elements =
    std::ranges::contiguous_range<T> && std::ranges::sized_range<T> && std::ranges::borrowed_range<T>;

struct Member {
  std::string_view name;
  std::size_t offset = 0;
  const Type* type = nullptr;
};

}  // namespace detail

/// A member of the struct `T`, for `Engine::define_struct`: `{"mass", &Particle::mass}`.
template <typename T>
struct Member : detail::Member {
  template <typename Value, typename Owner>
  Member(std::string_view member_name, Value Owner::* member)
      : detail::Member{member_name, std::bit_cast<std::size_t>(static_cast<Value T::*>(member)),
                       &detail::type_of<std::remove_cv_t<Value>>} {}
};

}  // namespace accsh
