#include "stdlib/native/convention.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <new>

#include "runtime/memory.hpp"
#include "support/diagnostic.hpp"

namespace accsh::stdlib::native {
namespace {

using runtime::Value;

ffi_type* type_of(Scalar scalar) {
  const std::array types{&ffi_type_void,          &ffi_type_sint8,          &ffi_type_uint8,
                         &ffi_type_sint16,        &ffi_type_uint16,         &ffi_type_sint32,
                         &ffi_type_uint32,        &ffi_type_sint64,         &ffi_type_uint64,
                         &ffi_type_float,         &ffi_type_double,         &ffi_type_longdouble,
                         &ffi_type_complex_float, &ffi_type_complex_double, &ffi_type_complex_longdouble,
                         &ffi_type_pointer};
  return types[static_cast<std::size_t>(scalar)];
}

ffi_type* type_of(Carrier carrier) { return carrier == Carrier::sse ? &ffi_type_double : &ffi_type_uint64; }

int count_of(const Passed& passed, Carrier carrier) {
  if (passed.is_record) return static_cast<int>(std::ranges::count(passed.carriers, carrier));
  const Scalar type = passed.scalar;
  if (carrier == Carrier::integer) return is_integer(type) || type == Scalar::ptr ? 1 : 0;
  if (carrier != Carrier::sse) return 0;
  if (type == Scalar::c64) return 2;
  return type == Scalar::f32 || type == Scalar::f64 || type == Scalar::c32 ? 1 : 0;
}

/// Whole values, so that libffi may read or write a word too many.
std::size_t room_for(const Passed& passed) {
  return runtime::align_up(std::max<std::uint64_t>(passed.size, 1), sizeof(Value));
}

}  // namespace

Convention::Frame::Frame(const Convention& convention)
    : convention_(convention), room_(convention.offsets_.back() / sizeof(Value), Value{.c80 = {}}) {}

Convention::Convention(const CallLayout& layout) : layout_(layout), offsets_{room_for(layout.result)} {
  Registers free;
  ffi_type* result = result_type(free);
  for (const Passed& argument : layout.arguments) {
    add_argument(argument, offsets_.back(), free);
    offsets_.push_back(offsets_.back() + room_for(argument));
  }
  // On x86-64, libffi makes every call as a `...` needs it.
  if (::ffi_prep_cif(&interface_, FFI_DEFAULT_ABI, static_cast<unsigned>(piece_types_.size()), result,
                     piece_types_.data()) != FFI_OK) {
    throw Fault(Kind::internal, {}, "libffi refuses the types of a call");
  }
}

ffi_type* Convention::result_type(Registers& free) {
  const Passed& result = layout_.result;
  if (result.carriers.empty()) return type_of(result.scalar);
  if (result.carriers.front() == Carrier::x87) return &ffi_type_longdouble;
  if (result.carriers.front() == Carrier::memory) {
    --free.integer;  // It has the address.
    return in_memory(result);
  }
  std::vector<ffi_type*> words;
  words.reserve(result.carriers.size());
  for (const Carrier carrier : result.carriers) words.push_back(type_of(carrier));
  return add_record(result.carriers.size() * sizeof(std::uint64_t), alignof(std::uint64_t), std::move(words));
}

void Convention::add_argument(const Passed& argument, std::size_t offset, Registers& free) {
  const auto add_piece = [&](ffi_type* type) {
    piece_types_.push_back(type);
    piece_offsets_.push_back(offset);
    offset += type->size;
  };
  const Registers left{free.integer - count_of(argument, Carrier::integer),
                       free.sse - count_of(argument, Carrier::sse)};
  const bool fits = left.integer >= 0 && left.sse >= 0 && count_of(argument, Carrier::x87) == 0 &&
                    count_of(argument, Carrier::memory) == 0;
  if (fits) free = left;
  if (!argument.is_record) return add_piece(type_of(argument.scalar));
  if (!fits) return add_piece(in_memory(argument));
  for (const Carrier carrier : argument.carriers) add_piece(type_of(carrier));
}

/// A member that no registers could hold sends the whole to memory, whatever size that claims.
ffi_type* Convention::in_memory(const Passed& record) {
  constexpr std::uint64_t too_large = 128;
  return add_record(record.size, record.align, {add_record(too_large, 1, {&ffi_type_uint8})});
}

ffi_type* Convention::add_record(std::uint64_t size, std::uint32_t align, std::vector<ffi_type*> elements) {
  Record& record = records_.emplace_back();
  record.elements = std::move(elements);
  record.elements.push_back(nullptr);
  record.type = {size, static_cast<unsigned short>(align), FFI_TYPE_STRUCT, record.elements.data()};
  return &record.type;
}

void Convention::call(runtime::Address function, Frame& frame) const {
  std::vector<void*> pieces;
  pieces.reserve(piece_offsets_.size());
  for (const std::size_t offset : piece_offsets_) pieces.push_back(frame.result() + offset);
  ::ffi_call(&interface_, reinterpret_cast<void (*)()>(function), frame.result(), pieces.data());
}

Closure::Closure(const Convention& convention, Handler handler)
    : convention_(convention),
      handler_(std::move(handler)),
      closure_(static_cast<ffi_closure*>(::ffi_closure_alloc(sizeof(ffi_closure), &code_))) {
  if (closure_ == nullptr) throw std::bad_alloc();
  const auto entry = [](ffi_cif* /*interface*/, void* result, void** pieces, void* self) {
    static_cast<const Closure*>(self)->enter(result, pieces);
  };
  ::ffi_prep_closure_loc(closure_, &convention.interface_, entry, this, code_);
}

Closure::~Closure() { ::ffi_closure_free(closure_); }

// NOLINTNEXTLINE(bugprone-exception-escape): with no memory for a frame, there is no way back through C.
void Closure::enter(void* result, void* const* pieces) const noexcept {
  Convention::Frame frame(convention_);
  for (std::size_t index = 0; index < convention_.piece_types_.size(); ++index) {
    std::memcpy(frame.result() + convention_.piece_offsets_[index], pieces[index],
                convention_.piece_types_[index]->size);
  }
  handler_(frame);
  const Passed& passed = convention_.layout().result;
  std::memcpy(result, frame.result(), is_integer(passed.scalar) ? sizeof(ffi_arg) : passed.size);
}

}  // namespace accsh::stdlib::native
