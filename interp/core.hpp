// What each operation does. Only dispatch.cpp includes this, and inlines all of it into the machine's loop.
#pragma once

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>

#include "interp/activation.hpp"
#include "interp/arithmetic.hpp"
#include "interp/registers.hpp"
#include "runtime/alarm.hpp"
#include "runtime/runtime.hpp"

namespace accsh::interp {

/// The state of the loop. Its address never escapes, so its members stay in the processor's registers.
/// Script memory is touched only in `read`, `write`, `copy`, `fill` and the atomic operations.
class Core {
  using i64 = types::i64;
  using u64 = types::u64;
  using Pointer = runtime::Pointer;

 public:
  Core(Activation& activation, const Instruction* entry, std::byte* frame)
      : pc_(entry), frame_{frame}, activation_(activation) {}

  /// Steps to the next instruction. So an operation that jumps lands one before its target.
  Opcode next() { return (++pc_)->opcode; }

  // One line for each operation reads best as a table.
  // clang-format off

  template <typename T> void move() { give(b<T>()); }
  void constant() { give(pc_->wide<u64>()); }
  void constants() {
    const u64* words = pc_->wide<const u64*>();
    const Frame pool{frame_.start + pc_->a};
    for (std::int32_t i = 0, count = pc_->b; i < count; ++i) pool.set(i * slot_bytes, words[i]);
  }
  void clear() { std::memset(frame_.start + pc_->a, 0, static_cast<std::size_t>(pc_->b) * slot_bytes); }
  void point_to() {
    const auto* bounds = pc_->wide<const runtime::Bounds*>();
    give(Pointer{bounds->base, bounds});
  }
  template <typename T> void argument() { give(read_bytes<T>(thread().gang.arguments + pc_->b)); }
  void query() {
    const runtime::Gang& gang = thread().gang;
    const auto what = static_cast<std::size_t>(pc_->b);
    give(what < gang.index.size() ? gang.index[what] : gang.count[what - gang.index.size()]);
  }

  // Arithmetic.

  template <typename T> void negate() { give(arithmetic::negate(b<T>())); }
  template <typename T> void add() { give(arithmetic::add(b<T>(), c<T>())); }
  template <typename T> void subtract() { give(arithmetic::subtract(b<T>(), c<T>())); }
  template <typename T> void multiply() { give(product<T>()); }
  template <typename T> void divide() { give(arithmetic::divide(b<T>(), divisor<T>())); }
  template <typename T> void minimum() { give(arithmetic::minimum(b<T>(), c<T>())); }
  template <typename T> void maximum() { give(arithmetic::maximum(b<T>(), c<T>())); }
  template <typename T> void remainder() { give(arithmetic::remainder(b<T>(), divisor<T>())); }
  template <typename T> void shift_left() { give(arithmetic::shift_left(b<T>(), c<u64>())); }
  template <typename T> void shift_right() { give(arithmetic::shift_right(b<T>(), c<u64>())); }
  void bit_and() { give(b<u64>() & c<u64>()); }
  void bit_or() { give(b<u64>() | c<u64>()); }
  void bit_xor() { give(b<u64>() ^ c<u64>()); }
  template <typename T> void add_immediate() { give(arithmetic::add(b<T>(), static_cast<T>(immediate()))); }
  template <typename T> void product_plus() { give(arithmetic::add(product<T>(), d<T>())); }
  template <typename T> void product_minus() { give(product<T>() - d<T>()); }
  template <typename T> void minus_product() { give(d<T>() - product<T>()); }
  template <typename T> void fused_plus() { give(std::fma(b<T>(), c<T>(), d<T>())); }
  template <typename T> void fused_minus() { give(std::fma(b<T>(), c<T>(), -d<T>())); }
  template <typename T> void minus_fused() { give(std::fma(-b<T>(), c<T>(), d<T>())); }

  template <typename T> void equal() { give(b<T>() == c<T>()); }
  template <typename T> void not_equal() { give(b<T>() != c<T>()); }
  template <typename T> void less() { give(b<T>() < c<T>()); }
  template <typename T> void less_equal() { give(b<T>() <= c<T>()); }

  template <typename T> void narrow() { give(b<T>()); }
  template <typename T> void from_i64() { give(static_cast<T>(b<i64>())); }
  template <typename T> void from_u64() { give(static_cast<T>(b<u64>())); }
  template <typename T> void from_f32() { give(arithmetic::convert<T>(b<types::f32>())); }
  template <typename T> void from_f64() { give(arithmetic::convert<T>(b<types::f64>())); }
  template <typename T> void from_f80() { give(arithmetic::convert<T>(b<types::f80>())); }

  template <typename T> void make_complex() {
    using Part = std::array<std::byte, sizeof(T)>;
    give(std::array{b<Part>(), c<Part>()});
  }
  void imaginary_f32() { give(b<u64>() >> 32); }

  template <typename T> void math_unary() { give(pc_->wide<T (*)(T)>()(b<T>())); }
  void math() {
    const MathCall& call = *pc_->wide<const MathCall*>();
    const auto* arguments = reinterpret_cast<const runtime::Value*>(frame_.start + pc_->b);
    call.caller(call.native, arguments, frame_.start + pc_->a);
  }

  // Pointers and memory. An access is at b, plus c times d if it is indexed, plus e.

  void to_pointer() { give(thread().look_up(b<u64>())); }
  void from_pointer() { give(bits_of(b<Pointer>())); }
  void offset() { give(displaced()); }
  void offset_indexed() { give(indexed()); }
  void accessible() { give(b<Pointer>().allows(c<u64>(), is_write(pc_->d()))); }
  void require() {
    if (c<u64>() != 0 && !b<Pointer>().allows(c<u64>(), is_write(pc_->d()))) {
      here().fail_range(b<Pointer>(), c<u64>(), is_write(pc_->d()));
    }
  }

  template <typename T> void load() { give(read<T>(checked<T>(displaced(), false))); }
  template <typename T> void load_indexed() { give(read<T>(checked<T>(indexed(), false))); }
  template <typename T> void load_trusted() { give(read<T>(displaced().address)); }
  template <typename T> void load_trusted_indexed() { give(read<T>(indexed().address)); }
  template <typename T> void load_fixed() { give(read<T>(pc_->wide<u64>())); }
  template <typename T> void store() { write(checked<T>(displaced(), true), a<T>()); }
  template <typename T> void store_indexed() { write(checked<T>(indexed(), true), a<T>()); }
  template <typename T> void store_trusted() { write(displaced().address, a<T>()); }
  template <typename T> void store_trusted_indexed() { write(indexed().address, a<T>()); }
  template <typename T> void store_fixed() { write(pc_->wide<u64>(), a<T>()); }

  void copy() { if (c<u64>() != 0) std::memmove(a<void*>(), b<void*>(), c<u64>()); }
  void fill() { if (c<u64>() != 0) std::memset(a<void*>(), b<types::u8>(), c<u64>()); }

  template <typename T> void atomic_load() {
    if (static_cast<Check>(pc_->c) != Check::none) checked<T>(b<Pointer>(), is_write(pc_->c));
    give(from_bits<T>(__atomic_load_n(b<InMemory<T>*>(), __ATOMIC_SEQ_CST)));
  }
  /// Stores d at b if c is still there. Otherwise sets c to what is there, and jumps.
  template <typename T> void atomic_replace() {
    auto expected = c<InMemory<T>>();
    if (__atomic_compare_exchange_n(b<InMemory<T>*>(), &expected, bits_of(d<T>()), false, __ATOMIC_SEQ_CST,
                                    __ATOMIC_SEQ_CST)) return;
    frame_.set(pc_->c, from_bits<T>(expected));
    jump();
  }
  static void fence() { std::atomic_thread_fence(std::memory_order_seq_cst); }

  // Variables in memory.

  void mark_locals() { give(thread().locals.mark()); }
  void release_locals() { thread().locals.release(a<u64>()); }
  void make_local() { give(thread().locals.allocate(variable().size, variable().align, &here().site())); }
  void remake_local() {
    give(thread().locals.replace(a<Pointer>(), b<u64>(), variable().align, &here().site()));
  }
  void remake_global() {
    thread().runtime().define_global(variable().index, b<u64>(), variable().align, &here().site());
  }
  void find_global() { give(*pc_->wide<const Pointer*>()); }

  // Jumps.

  void poll() {
    const auto& alarm = *pc_->wide<const runtime::Alarm*>();
    if (alarm.is_raised()) alarm.fail(here().site().where);
  }
  void count_turn() {
    HotSpot& spot = *pc_->wide<HotSpot*>();
    if (!spot.counts_on()) [[unlikely]] pc_ = here().run_compiled(spot);
  }
  void jump() {
    pc_ = reinterpret_cast<const Instruction*>(reinterpret_cast<const std::byte*>(pc_) + pc_->a);
  }
  /// Is followed by c entries for the values from its immediate up, and by one for all others.
  void jump_table() {
    pc_ += 1 + std::min(b<u64>() - pc_->wide<u64>(), static_cast<u64>(pc_->c));
    table_entry();
  }
  void table_entry() { jump(); }

  template <typename T> void if_equal() { jump_if(b<T>() == c<T>()); }
  template <typename T> void if_not_equal() { jump_if(b<T>() != c<T>()); }
  template <typename T> void if_less() { jump_if(b<T>() < c<T>()); }
  template <typename T> void if_not_less() { jump_if(!(b<T>() < c<T>())); }
  template <typename T> void if_less_equal() { jump_if(b<T>() <= c<T>()); }
  template <typename T> void if_not_less_equal() { jump_if(!(b<T>() <= c<T>())); }
  void if_equal_immediate() { jump_if(b<i64>() == immediate()); }
  void if_not_equal_immediate() { jump_if(b<i64>() != immediate()); }
  void if_less_immediate() { jump_if(b<i64>() < immediate()); }
  void if_not_less_immediate() { jump_if(b<i64>() >= immediate()); }
  void if_less_equal_immediate() { jump_if(b<i64>() <= immediate()); }
  void if_not_less_equal_immediate() { jump_if(b<i64>() > immediate()); }

  /// These add c to the counter b, then compare it with d, which may be of a wider type.
  template <typename T> void loop_less() { jump_if(count<T>() < d<Widened<T>>()); }
  template <typename T> void loop_less_equal() { jump_if(count<T>() <= d<Widened<T>>()); }
  template <typename T> void loop_greater() { jump_if(count<T>() > d<Widened<T>>()); }
  template <typename T> void loop_greater_equal() { jump_if(count<T>() >= d<Widened<T>>()); }

  // Calls. The result goes to a, and the arguments begin at b.

  void call() { enter(*pc_->wide<Code*>()); }
  void call_outside() { here().call_outside(); }
  void call_pointer() { if (Code* target = here().call_pointer(c<u64>())) enter(*target); }
  void call_builtin() { here().call_builtin(); }
  template <typename T> void return_value() {
    const T result = a<T>();
    return_nothing();
    give(result);
  }
  void return_nothing() {
    pc_ = header_of(frame_.start).call;
    frame_.start -= pc_->b;
  }
  void fail() { here().fail(static_cast<Kind>(pc_->a)); }

 private:
  template <typename T> using InMemory = std::conditional_t<std::same_as<T, Pointer>, u64, T>;
  template <typename T> using Widened = std::conditional_t<std::same_as<T, u64>, u64, i64>;

  template <typename T> [[nodiscard]] T a() const { return frame_.get<T>(pc_->a); }
  template <typename T> [[nodiscard]] T b() const { return frame_.get<T>(pc_->b); }
  template <typename T> [[nodiscard]] T c() const { return frame_.get<T>(pc_->c); }
  template <typename T> [[nodiscard]] T d() const { return frame_.get<T>(pc_->d()); }
  template <typename T> void give(T result) { frame_.set(pc_->a, result); }

  // clang-format on

  [[nodiscard]] i64 immediate() const { return pc_->wide<i64>(); }
  [[nodiscard]] const ir::Variable& variable() const { return *pc_->wide<const ir::Variable*>(); }
  [[nodiscard]] runtime::Thread& thread() const { return activation_.thread; }
  Activation& here() { return activation_.at(pc_, frame_.start); }
  static bool is_write(std::int32_t check) { return static_cast<Check>(check) == Check::write; }

  template <typename T>
  [[nodiscard]] T product() const {
    return arithmetic::multiply(b<T>(), c<T>());
  }

  template <typename T>
  T divisor() {
    if (std::integral<T> && c<T>() == 0) here().fail_division();
    return c<T>();
  }

  template <typename T>
  Widened<T> count() {
    const T counter = arithmetic::add(b<T>(), c<T>());
    frame_.set(pc_->b, counter);
    return counter;
  }

  void jump_if(bool condition) {
    if (!condition) return;
    // Keeps this a branch. As a conditional move, it would make every later instruction wait for the test.
    asm volatile("");
    jump();
  }

  [[nodiscard]] Pointer displaced() const {
    const auto base = b<Pointer>();
    return {base.address + static_cast<u64>(pc_->e()), base.bounds};
  }

  [[nodiscard]] Pointer indexed() const {
    const Pointer base = displaced();
    return {base.address + c<u64>() * static_cast<u64>(pc_->d()), base.bounds};
  }

  template <typename T>
  runtime::Address checked(Pointer pointer, bool for_writing) {
    constexpr u64 bytes = sizeof(InMemory<T>);
    if (!pointer.allows(bytes, for_writing)) here().fail_access(pointer, bytes, for_writing);
    return pointer.address;
  }

  /// A pointer leaves its bounds behind when it leaves its register, and has to find them when it returns.
  template <typename T>
  InMemory<T> bits_of(T value) {
    if constexpr (std::same_as<T, Pointer>) {
      if (value.is_stray()) [[unlikely]] {
        thread().note_stray(value);
      }
      return value.address;
    } else {
      return value;
    }
  }

  template <typename T>
  T from_bits(InMemory<T> bits) {
    if constexpr (std::same_as<T, Pointer>) {
      return thread().look_up(bits);
    } else {
      return bits;
    }
  }

  template <typename T>
  T read(runtime::Address address) {
    return from_bits<T>(read_bytes<InMemory<T>>(reinterpret_cast<const void*>(address)));
  }

  template <typename T>
  void write(runtime::Address address, T value) {
    write_bytes(reinterpret_cast<void*>(address), bits_of(value));
  }

  void enter(Code& code) {
    const Instruction* entry = code.entry.load(std::memory_order_acquire);
    if (entry == nullptr) [[unlikely]] {
      entry = here().prepare(code);
    }
    std::byte* frame = frame_.start + pc_->b;
    if (activation_.stack_end - frame < code.frame_bytes) here().fail_stack_overflow();
    header_of(frame) = {pc_, &code};
    frame_.start = frame;
    pc_ = entry;
  }

  const Instruction* pc_;
  Frame frame_;
  Activation& activation_;
};

}  // namespace accsh::interp
