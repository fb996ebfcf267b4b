// Follows the typed pointers of a native call's arguments through the script's memory.
#pragma once

#include <cstddef>
#include <functional>
#include <set>
#include <tuple>
#include <vector>

#include "runtime/thread.hpp"
#include "stdlib/native/layout.hpp"

namespace accsh::stdlib::native {

class Reach {
 public:
  /// Gives what native code must find in the place of a function's address.
  using Translate = std::function<runtime::Address(runtime::Address)>;

  /// Hears of each allocation that native code may write. It may be empty.
  using Expose = std::function<void(const runtime::Allocation&)>;

  Reach(const runtime::Thread& thread, const CallLayout& layout, const Translate& translate,
        const Expose& expose)
      : thread_(thread), layout_(layout), translate_(translate), expose_(expose) {}

  /// Translates the function pointers in an argument's bytes, and in all that it leads to.
  void follow(std::byte* argument, std::uint32_t shape);

 private:
  using Target = std::tuple<runtime::Address, std::uint32_t, bool>;  ///< With its shape, and if it is const.

  void scan(std::byte* object, const Shape& shape);
  void visit(std::byte* cell, const Shape::Part& part);
  void enter(const Target& target, bool is_argument);

  const runtime::Thread& thread_;
  const CallLayout& layout_;
  const Translate& translate_;
  const Expose& expose_;
  std::set<Target> seen_;
  std::vector<Target> unread_;
};

}  // namespace accsh::stdlib::native
