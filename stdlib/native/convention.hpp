// Calls in both directions by the machine's calling convention, through libffi.
#pragma once

#include <ffi.h>

#include <cstddef>
#include <deque>
#include <functional>
#include <vector>

#include "runtime/value.hpp"
#include "stdlib/native/layout.hpp"

namespace accsh::stdlib::native {

/// How one layout is passed. libffi knows no unions, bit-fields or packed members, so a record reaches it
/// either as the words that go in registers or as a block that goes in memory.
class Convention {
 public:
  /// The result and the arguments of one call, each as it lies in memory.
  class Frame {
   public:
    explicit Frame(const Convention& convention);

    [[nodiscard]] std::byte* result() { return reinterpret_cast<std::byte*>(room_.data()); }
    [[nodiscard]] std::byte* argument(std::size_t index) { return result() + convention_.offsets_[index]; }

   private:
    const Convention& convention_;
    std::vector<runtime::Value> room_;
  };

  /// `layout` must outlive it.
  explicit Convention(const CallLayout& layout);
  Convention(const Convention&) = delete;
  Convention& operator=(const Convention&) = delete;

  [[nodiscard]] const CallLayout& layout() const { return layout_; }

  void call(runtime::Address function, Frame& frame) const;

 private:
  friend class Closure;

  struct Record {
    ffi_type type;
    std::vector<ffi_type*> elements;
  };
  struct Registers {
    int integer = 6, sse = 8;  ///< That are still free.
  };

  ffi_type* result_type(Registers& free);
  void add_argument(const Passed& argument, std::size_t offset, Registers& free);
  ffi_type* in_memory(const Passed& record);
  ffi_type* add_record(std::uint64_t size, std::uint32_t align, std::vector<ffi_type*> elements);

  const CallLayout& layout_;
  std::vector<std::size_t> offsets_;  ///< Of each argument in a frame, and then of the frame's end.
  std::deque<Record> records_;
  std::vector<ffi_type*> piece_types_;      ///< What libffi takes for the arguments,
  std::vector<std::size_t> piece_offsets_;  ///< and where in a frame each lies.
  mutable ffi_cif interface_{.abi = FFI_DEFAULT_ABI};
};

/// A function that native code can call.
class Closure {
 public:
  /// Finds the arguments in the frame, and leaves the result there, which begins as zero. It must not throw.
  using Handler = std::function<void(Convention::Frame&)>;

  Closure(const Convention& convention, Handler handler);
  ~Closure();
  Closure(const Closure&) = delete;
  Closure& operator=(const Closure&) = delete;

  [[nodiscard]] runtime::Address address() const { return reinterpret_cast<runtime::Address>(code_); }

 private:
  void enter(void* result, void* const* pieces) const noexcept;

  const Convention& convention_;
  Handler handler_;
  void* code_ = nullptr;
  ffi_closure* closure_;
};

}  // namespace accsh::stdlib::native
