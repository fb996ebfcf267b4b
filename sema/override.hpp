// Gives a variable another value for the rest of a block, however the block is left.
#pragma once

#include <type_traits>
#include <utility>

namespace accsh::sema {

template <typename T>
class Override {
 public:
  Override(T& slot, std::type_identity_t<T> value)
      : slot_(slot), saved_(std::exchange(slot, std::move(value))) {}
  ~Override() { slot_ = std::move(saved_); }
  Override(const Override&) = delete;
  Override& operator=(const Override&) = delete;

 private:
  T& slot_;
  T saved_;
};

}  // namespace accsh::sema
