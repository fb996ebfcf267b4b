// The prefix sums of <accsh.h>. They are written in C with OpenACC, so that one text serves every device.

#include <algorithm>
#include <utility>

#include "stdlib/checked.hpp"

namespace accsh::stdlib {
namespace {

// The second `_Generic` refuses an array of another type.
constexpr std::string_view macros = R"(
#define __ACCSH_SUM(out, in, n, is_exclusive) _Generic((out), \
  int*: __accsh_sum_int, unsigned*: __accsh_sum_uint, long*: __accsh_sum_long, \
  unsigned long*: __accsh_sum_ulong, long long*: __accsh_sum_long, unsigned long long*: __accsh_sum_ulong, \
  float*: __accsh_sum_float, double*: __accsh_sum_double)((void*)(out), \
  _Generic(&*(in), __typeof__(*(out))*: (const void*)(in), const __typeof__(*(out))*: (const void*)(in)), \
  n, is_exclusive)
#define accsh_prefix_sum(out, in, n) __ACCSH_SUM(out, in, n, 0)
#define accsh_exclusive_sum(out, in, n) __ACCSH_SUM(out, in, n, 1)
)";

// A thread adds up a run of 8 elements, and the runs' totals are summed in the same way. The order of the
// additions thus depends on nothing but n.
constexpr std::string_view sum_text = R"($ __accsh_sum_@($* out, const $* in, long n, int is_exclusive) {
  __accsh_require_apart(out, in, n, sizeof *in);
  if (n == 0) return 0;
  long runs = (n + 7) / 8;
  $ before[runs], total = 0;
#pragma acc data copy(out[0:n]) copyin(in[0:n]) create(before[0:runs])
  {
#pragma acc parallel loop gang vector
    for (long run = 0; run < runs; run++) {
      $ sum = 0;
#pragma acc loop seq
      for (int k = 0; k < 8; k++) if (8 * run + k < n) sum += in[8 * run + k];
      before[run] = sum;
    }
    if (runs > 1) {
      total = __accsh_sum_@(before, before, runs, 1);
    } else {
#pragma acc serial copy(total)
      total = before[0];
    }
#pragma acc parallel loop gang vector
    for (long run = 0; run < runs; run++) {
      $ start = runs > 1 ? before[run] : 0, sum = 0;
#pragma acc loop seq
      for (int k = 0; k < 8; k++) {
        if (8 * run + k < n) {
          $ next = sum + in[8 * run + k];
          out[8 * run + k] = start + (is_exclusive ? sum : next);
          sum = next;
        }
      }
    }
  }
  return total;
})";

/// Two arrays of `count` elements must lie in their allocations, and be the same or have nothing in common.
void require_apart(const Call& call, Pointer one, Pointer other, std::int64_t count, std::uint64_t size) {
  const Location where = call.site->where;
  if (count < 0) throw Fault(Kind::bounds, where, "the number of elements is {}; give 0 or more", count);
  const std::uint64_t bytes = total_bytes(static_cast<std::uint64_t>(count), size);
  const std::uint64_t distance = std::max(one.address, other.address) - std::min(one.address, other.address);
  if (distance != 0 && distance < bytes) {
    throw Fault(
        Kind::usage, where,
        "the two arrays of {} elements are only {} apart; give the same array, or two that do not overlap",
        count, distance / size);
  }
  for (const Pointer array : {one, other}) {
    const std::uint64_t room = rest_of(array).size() / size;
    if (room == 0 || room >= static_cast<std::uint64_t>(count)) continue;  // The data clause judges the rest.
    throw Fault(Kind::bounds, where, "the number of elements is {}, but an array has only {}; give fewer",
                count, room);
  }
}

}  // namespace

void add_prefix_sums(Table& table) {
  table.strict_header("accsh/prefix_sums.h", macros);
  table.host("void __accsh_require_apart(const void*, const void*, long, size_t);",
             [](Call& call, Pointer one, Pointer other, std::int64_t count, std::uint64_t size) {
               require_apart(call, one, other, count, size);
             });
  for (const auto& [suffix, type] : {std::pair{"int", "int"},
                                     {"uint", "unsigned"},
                                     {"long", "long"},
                                     {"ulong", "unsigned long"},
                                     {"float", "float"},
                                     {"double", "double"}})
    table.instance(sum_text, type, suffix);
}

}  // namespace accsh::stdlib
