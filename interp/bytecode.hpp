// Register bytecode, and the frames that it runs in.
//
// A frame is a row of untagged 8-byte slots, and a register is one, two or four of them, laid out as the
// first bytes of a `runtime::Value`. A caller puts the arguments at the top of its own frame, and the
// callee's frame begins there:
//
//   caller:  | parameters | variables | temporaries | header | arguments  |
//   callee:                                         | header | parameters | variables | temporaries |
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <deque>
#include <string>
#include <unordered_map>
#include <vector>

#include "interp/hot_spot.hpp"
#include "interp/math_call.hpp"
#include "interp/opcodes.hpp"
#include "ir/program.hpp"
#include "runtime/value.hpp"

namespace accsh::interp {

/// In bytes from the start of its frame.
using Register = std::int32_t;

constexpr std::int32_t slot_bytes = 8;
constexpr std::int32_t most_slots = 4;
constexpr std::int32_t value_bytes = sizeof(runtime::Value);

/// The bytes of a long double that are not padding.
constexpr std::size_t f80_bytes = 10;

constexpr std::int32_t slots_of(Scalar type) {
  return type == Scalar::ptr ? 2 : (static_cast<std::int32_t>(size_of(type)) + slot_bytes - 1) / slot_bytes;
}
constexpr std::int32_t register_bytes(Scalar type) { return slots_of(type) * slot_bytes; }

/// The result comes first. A jump is the distance in bytes to the instruction before its target.
struct Instruction {
  Opcode opcode = Opcode::stop;
  std::int32_t a = 0, b = 0, c = 0;
  std::array<std::int32_t, 2> rest{};  ///< The operands d and e, or one of 64 bits.

  [[nodiscard]] std::int32_t d() const { return rest[0]; }
  [[nodiscard]] std::int32_t e() const { return rest[1]; }

  template <typename T>
  [[nodiscard]] T wide() const {
    return std::bit_cast<T>(rest);
  }
  template <typename T>
  void set_wide(T value) {
    rest = std::bit_cast<decltype(rest)>(value);
  }
};

/// What an instruction asks of the bounds of a pointer.
enum class Check : std::uint8_t { none, read, write };

struct Code;
struct FrameLayout;

/// Lies just below each frame.
struct FrameHeader {
  const Instruction* call;  ///< In the caller. Its operands are the result and the start of this frame.
  Code* code;
};
constexpr std::int32_t header_bytes = sizeof(FrameHeader);

/// A call whose arguments are whole `runtime::Value`s, since it may leave the machine.
struct OutsideCall {
  Signature signature;
  const Site* site = nullptr;
  void (*invoke)(runtime::Call&) = nullptr;  ///< Of a builtin.
  std::uint32_t function = 0;                ///< The index of one that is called by name.
  std::atomic<Code*> last_target = nullptr;  ///< The last interpreted function that a pointer led to.
};

struct MathCall {
  MathCaller caller = nullptr;
  void (*native)() = nullptr;
};

/// The bytecode of one function. It exists, empty, from the moment that another one names it.
struct Code {
  explicit Code(const ir::Function& source) : function(source) {}

  /// The instruction before the first, as for a jump. Null until all the rest is ready.
  std::atomic<const Instruction*> entry = nullptr;
  std::int32_t frame_bytes = 0;

  const ir::Function& function;
  std::vector<Instruction> instructions;
  std::vector<const Site*> sites;           ///< For each instruction. Never null.
  std::vector<const ir::Stmt*> statements;  ///< For each instruction, the one whose variables a fault shows.

  // What instructions point to.
  std::deque<OutsideCall> calls;
  std::deque<MathCall> math_calls;
  std::deque<std::vector<std::uint64_t>> constants;

  // For compiled code that takes over. Places are indices of instructions.
  std::deque<HotSpot> spots;  ///< The entry first, and each before those inside it.
  std::unordered_map<std::uint32_t, std::size_t> labels;
  Register result = 0;
  std::size_t returning =
      0;  ///< Ends the function's locals and returns `result`; the last instruction only returns it.
  std::shared_ptr<const FrameLayout> layout;  ///< Null until a fragment needs it.

  [[nodiscard]] const Site& site_of(const Instruction* instruction) const {
    return *sites[static_cast<std::size_t>(instruction - instructions.data())];
  }
};

/// A numbered line for each instruction.
std::string to_string(const Code& code);

}  // namespace accsh::interp
