// <setjmp.h>: the builtins that sema/setjmp.hpp calls. A `jmp_buf` holds two numbers and no address, and a
// jump is taken only to a call that is under way on the same thread.
#include <algorithm>

#include "stdlib/checked.hpp"
#include "stdlib/state.hpp"
#include "stdlib/table.hpp"

namespace accsh::stdlib {
namespace {

struct JumpTarget {
  std::uint64_t frame, landing;
};

/// Unwinds the calls between `longjmp` and its target.
struct LongJump {
  JumpTarget target;
  int value;
};

std::vector<std::uint64_t>& jump_frames_of(const Call& call) {
  return state_of(call).threads.data_of(*call.thread).jump_frames;
}

/// The function's own arguments follow these. Gives 0 if it returns, and else the landing and the value of a
/// jump.
std::uint64_t call_guarded(const Call& call, Pointer function, std::uint64_t frame, Scalar returns,
                           Pointer place) {
  constexpr std::size_t own_arguments = 4;
  runtime::Thread& thread = *call.thread;
  std::vector<std::uint64_t>& frames = jump_frames_of(call);
  const std::size_t locals = thread.locals.mark(), regions = thread.regions.size();
  runtime::Value result{};

  frames.push_back(frame);
  const auto leave = [](std::vector<std::uint64_t>* list) { list->pop_back(); };
  const std::unique_ptr<std::vector<std::uint64_t>, decltype(leave)> entered(&frames);
  try {
    thread.call_pointer(function.address, {returns, {call.types + own_arguments, call.types + call.count}},
                        call.arguments + own_arguments, result, *call.site);
  } catch (const LongJump& jump) {
    if (jump.target.frame != frame) throw;
    thread.reset(locals, regions);
    return jump.target.landing << 32 | static_cast<std::uint32_t>(jump.value);
  } catch (const Fault& fault) {
    if (fault.diagnostic.where != call.site->where) thread.unwound_calls.push_back(call.site);
    throw;
  }
  if (returns == Scalar::ptr && result.pointer.is_stray()) thread.note_stray(result.pointer);
  store_bytes(call, place, {reinterpret_cast<const char*>(&result), size_of(returns)});
  return 0;
}

[[noreturn]] void jump_to(const Call& call, Pointer buffer, int value) {
  const auto target = load<JumpTarget>(call, buffer);
  if (std::ranges::count(jump_frames_of(call), target.frame) != 0)
    throw LongJump{target, value == 0 ? 1 : value};
  throw Fault(Kind::use_after_free, call.site->where,
              "'longjmp' has nowhere to go: the function that called 'setjmp' for this buffer has returned, "
              "or never did")
      .note({},
            "nor can a jump reach another thread, or leave a construct or a library's callback of that "
            "function");
}

}  // namespace

void add_long_jumps(Table& table) {
  // No script can block a signal, so there is no mask to save.
  table.header("setjmp.h", R"(
#define _setjmp(buffer) setjmp(buffer)
#define sigsetjmp(buffer, saves_mask) ((void)(saves_mask), setjmp(buffer))
)");
  table.define("typedef long jmp_buf[25];");
  table.define("typedef long sigjmp_buf[25];");
  table.host("int setjmp(jmp_buf);", [](Call& call, Pointer /*buffer*/) -> int {
    throw Fault(Kind::unsupported, call.site->where, "'setjmp' can only be called by its name");
  });
  table.host("void __longjmp(jmp_buf, int);",
             [](Call& call, Pointer buffer, int value) { jump_to(call, buffer, value); });
  for (const char* prefix : {"", "_", "sig"})
    table.instance("void $longjmp(jmp_buf buffer, int value) { __longjmp(buffer, value); }", prefix, "");

  table.hidden("__accsh_new_jump_frame", [](Call& call) {
    return static_cast<std::int64_t>(++state_of(call).threads.last_jump_frame);
  });
  table.hidden("__accsh_mark_jump", [](Call& call, Pointer buffer, std::int64_t frame, std::int64_t landing) {
    store(call, buffer, JumpTarget{static_cast<std::uint64_t>(frame), static_cast<std::uint64_t>(landing)});
  });
  table.hidden("__accsh_guarded_call",
               [](Call& call, Pointer function, std::int64_t frame, int returns, Pointer place) {
                 return static_cast<std::int64_t>(call_guarded(
                     call, function, static_cast<std::uint64_t>(frame), static_cast<Scalar>(returns), place));
               });
}

}  // namespace accsh::stdlib
