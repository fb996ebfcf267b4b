// <assert.h>, <errno.h>, and of <stdlib.h> the program's end.
#include <fmt/ranges.h>

#include <cmath>
#include <cstdlib>
#include <cstring>
#include <sstream>

#include "runtime/offload.hpp"
#include "stdlib/checked.hpp"
#include "stdlib/state.hpp"

namespace accsh::stdlib {
namespace {

using enum ir::Builtin::Kind;

Fault nan_fault(const Call& call, std::size_t count) {
  std::istringstream names(call.site->name);
  std::string operation, iteration;
  names >> operation;
  const auto is_long = [&](std::size_t place) { return call.types[place] == Scalar::f80; };
  std::vector<std::string> operands;
  for (std::size_t place = 1; place <= count; ++place) {
    const runtime::Value& operand = call.arguments[place];
    operands.push_back(is_long(place) ? fmt::to_string(operand.f80) : fmt::to_string(operand.f64));
  }
  const long double result =
      is_long(1 + count) ? call.arguments[1 + count].f80 : call.arguments[1 + count].f64;
  const runtime::Value* index = call.arguments + 2 + count;
  for (std::string name; names >> name; ++index)
    iteration += fmt::format("{}{}={}", iteration.empty() ? " at " : ", ", name, index->integer);
  const std::string text = operation.size() == 1
                               ? fmt::format("{} {} {}", operands[0], operation, operands[1])
                               : fmt::format("{}({})", operation, fmt::join(operands, ", "));
  return {Kind::nan, call.site->where, "{} gives {}{}", text, std::isnan(result) ? "a NaN" : "an infinity",
          iteration};
}

/// They are C, so that a program which names one can be told from one that takes no arguments.
void add_arguments(Table& table) {
  table.host("int __argument_count(void);", [](Call& call) { return state_of(call).arguments().count; });
  table.host("char** __argument_values(void);", [](Call& call) { return state_of(call).arguments().values; });
  table.define("int accsh_argc(void) { return __argument_count(); }");
  table.define("char** accsh_argv(void) { return __argument_values(); }");
}

void add_host_functions(Table& table) {
  table.host("void __host_function(int, void*, ...);", [](Call& call, int /*number*/, Pointer /*result*/) {
    const auto& dispatch = state_of(call).call_host;
    if (!dispatch) throw Fault(Kind::bad_call, call.site->where, "there is no host program to call");
    dispatch(call);
  });
}

void add_ending(Table& table) {
  table.host("int atexit(void (*)(void));", [](Call& call, Pointer function) {
    State& state = state_of(call);
    if (!state.runtime.memory().charge(exit_handler_bytes)) return -1;
    const std::scoped_lock lock(state.mutex);
    state.exit_handlers.push_back({function.address, call.site});
    return 0;
  });
  table.builtin(fatal, "void exit(int);",
                [](Call& /*call*/, int status) { throw runtime::ScriptExit{status}; });
  table.host("void _Exit(int);", [](Call& call, int status) {
    state_of(call).drop_exit_handlers(0);
    throw runtime::ScriptExit{status};
  });
  table.define("void _exit(int status) { _Exit(status); }");
  table.builtin(fatal, "void abort(void);", [](Call& call) {
    throw Fault(Kind::assertion, call.site->where, "the program called 'abort'");
  });

  table.hidden(
      ir::trap_nan_call,
      [](Call& call, std::int64_t operands) { throw nan_fault(call, static_cast<std::size_t>(operands)); },
      fatal);

  table.hidden(
      ir::note_sum_call,
      [](Call& call, double sum, double size, double count, double epsilon) {
        call.thread->runtime().offload().mirror().note_sum_error(
            runtime::error_of_sum(sum, size, count, epsilon));
      },
      marker);

  table.header("assert.h", R"(
#undef assert
#ifndef NDEBUG
#define assert(...) ((__VA_ARGS__) ? (void)0 : __assert_fail(#__VA_ARGS__))
#else
#define assert(...) ((void)0)
#endif
#define static_assert _Static_assert
)");
  table.builtin(fatal, "void __assert_fail(const char*);", [](Call& call, Pointer condition) {
    throw Fault(Kind::assertion, call.site->where, "assertion '{}' failed", string_at(call, condition));
  });
}

/// The names and numbers are the system's own.
std::string errno_lines() {
  std::string lines = R"(#define errno (*__errno_location())
#define EWOULDBLOCK EAGAIN
#define EDEADLOCK EDEADLK
#define ENOTSUP EOPNOTSUPP
)";
  for (int code = 1; code <= EHWPOISON; ++code) {
    if (const char* name = ::strerrorname_np(code)) lines += fmt::format("#define {} {}\n", name, code);
  }
  return lines;
}

}  // namespace

void add_general(Table& table) {
  table.header("stdlib.h", R"(
#include <stddef.h>
#define EXIT_SUCCESS 0
#define EXIT_FAILURE 1
#define RAND_MAX 2147483647
#define MB_CUR_MAX 4UL
)");
  table.header("malloc.h", "#include <stddef.h>\n");
  table.header("alloca.h", "#include <stddef.h>\n#define alloca(bytes) __builtin_alloca(bytes)\n");
  static const std::string error_names = errno_lines();
  table.header("errno.h", error_names);
  table.host("int* __errno_location(void);", [](Call& call) { return errno_cell(call); });
  add_arguments(table);
  add_host_functions(table);
  add_ending(table);
}

}  // namespace accsh::stdlib
