// One entry into the machine from native code, and all that its loop leaves to ordinary functions.
#pragma once

#include <cstddef>

#include "interp/bytecode.hpp"
#include "runtime/thread.hpp"
#include "support/diagnostic.hpp"

namespace accsh::interp {

class CodeCache;
struct RegisterStack;

inline FrameHeader& header_of(std::byte* frame) { return reinterpret_cast<FrameHeader*>(frame)[-1]; }

/// Script calls stay within an activation. A builtin or native code that calls back starts another,
/// further up the same thread's register stack.
class Activation {
 public:
  Activation(runtime::Thread& running, CodeCache& cache);
  ~Activation();
  Activation(const Activation&) = delete;
  Activation& operator=(const Activation&) = delete;

  /// A fault adds the calls that it passes to the thread's `unwound_calls`.
  void run(Code& code, const runtime::Value* arguments, runtime::Value& result);

  /// The loop calls this before anything that may throw or call back, as all the members below may.
  Activation& at(const Instruction* instruction, std::byte* frame) {
    instruction_ = instruction;
    frame_ = frame;
    return *this;
  }

  [[nodiscard]] const Site& site() const { return header_of(frame_).code->site_of(instruction_); }

  [[noreturn]] void fail_access(runtime::Pointer pointer, std::uint64_t bytes, bool is_write) const;
  [[noreturn]] void fail_range(runtime::Pointer pointer, std::uint64_t bytes, bool is_write) const;
  [[noreturn]] void fail_division() const;
  [[noreturn]] void fail_stack_overflow() const;
  [[noreturn]] void fail(Kind kind) const;

  const Instruction* prepare(Code& code);

  // These run the current instruction.
  void call_builtin();
  void call_outside();

  /// Lets compiled code take over, if it is time. Gives the instruction before the next one to run.
  const Instruction* run_compiled(HotSpot& spot);

  /// Gives the target if it is interpreted, with the arguments now laid out as its parameters.
  /// Otherwise makes the call and gives null.
  Code* call_pointer(runtime::Address address);

  runtime::Thread& thread;
  std::byte* stack_end = nullptr;

 private:
  [[nodiscard]] const runtime::Value* arguments() const;
  void set_result(Scalar type, const runtime::Value& result);
  void note_unwound_calls(const Diagnostic& fault);

  CodeCache& cache_;
  RegisterStack& stack_;
  Activation* outer_;
  const Instruction* instruction_ = nullptr;
  std::byte* frame_ = nullptr;
};

/// The machine's loop: runs from the instruction after `entry` until it meets `stop`.
void dispatch(Activation& activation, const Instruction* entry, std::byte* frame);

}  // namespace accsh::interp
