// The prefix sums of <accsh.h>. They are written in C with OpenACC, so that one text serves every device.

#include <utility>

#include "stdlib/checked.hpp"

namespace accsh::stdlib {
namespace {

constexpr std::string_view macros = R"(
#define __ACCSH_REFUSE(reason) (int (*)())sizeof(struct { _Static_assert(0, reason); int unused; })
#define __ACCSH_SUM(out, in, n, is_exclusive) _Generic((out), \
  int*: __accsh_prefix_sum_int, unsigned*: __accsh_prefix_sum_uint, \
  long*: __accsh_prefix_sum_long, unsigned long*: __accsh_prefix_sum_ulong, \
  long long*: __accsh_prefix_sum_long, unsigned long long*: __accsh_prefix_sum_ulong, \
  float*: __accsh_prefix_sum_float, double*: __accsh_prefix_sum_double, \
  default: __ACCSH_REFUSE("the elements must be float, double, or integers of 32 or 64 bits"))((void*)(out), \
  _Generic(&*(in), __typeof__(*(out))*: (const void*)(in), const __typeof__(*(out))*: (const void*)(in), \
  default: (void*)__ACCSH_REFUSE("both arrays must have the same type; convert into the output, and sum that")), \
  n, is_exclusive)
#define accsh_prefix_sum(out, in, n) __ACCSH_SUM(out, in, n, 0)
#define accsh_exclusive_sum(out, in, n) __ACCSH_SUM(out, in, n, 1)
)";

// A thread adds up a run of 8 elements, and the runs' totals are summed in the same way. The order of the
// additions thus depends on nothing but n. A whole run is read before it is written, so that both take wide
// accesses.
constexpr std::string_view scan_text = R"($ __accsh_scan_@($* out, const $* in, long n, int is_exclusive) {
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
      total = __accsh_scan_@(before, before, runs, 1);
    } else {
#pragma acc serial copy(total)
      total = before[0], before[0] = 0;
    }
#pragma acc parallel loop gang vector
    for (long run = 0; run < n / 8; run++) {
      const $* from = in + 8 * run;
      $ start = before[run], *to = out + 8 * run, s0 = 0 + from[0], s1 = s0 + from[1], s2 = s1 + from[2],
        s3 = s2 + from[3], s4 = s3 + from[4], s5 = s4 + from[5], s6 = s5 + from[6], s7 = s6 + from[7];
      if (is_exclusive) s7 = s6, s6 = s5, s5 = s4, s4 = s3, s3 = s2, s2 = s1, s1 = s0, s0 = 0;
      to[0] = start + s0, to[1] = start + s1, to[2] = start + s2, to[3] = start + s3;
      to[4] = start + s4, to[5] = start + s5, to[6] = start + s6, to[7] = start + s7;
    }
    if (n % 8 != 0) {
#pragma acc serial
      {
        $ start = before[runs - 1], sum = 0;
        for (long i = n - n % 8; i < n; i++) {
          $ next = sum + in[i];
          out[i] = start + (is_exclusive ? sum : next);
          sum = next;
        }
      }
    }
  }
  return total;
})";

constexpr std::string_view sum_text =
    R"($ __accsh_prefix_sum_@($* out, const $* in, long n, int is_exclusive) {
  __accsh_require_arrays(n, in, sizeof *in, out, out == in ? 0 : sizeof *out);
  acc_wait_all();
  return n == 0 ? 0 : __accsh_scan_@(out, in, n, is_exclusive);
})";

/// The array must have `count` elements. Gives its bytes.
std::uint64_t require_length(const Call& call, Pointer array, std::int64_t count, std::uint64_t size) {
  const Location where = call.site->where;
  if (count < 0) throw Fault(Kind::bounds, where, "the number of elements is {}; give 0 or more", count);
  // Where the host can reach none of it, the data clause is the judge.
  const std::uint64_t room = size != 0 ? room_at(array) / size : 0;
  if (room != 0 && std::cmp_less(room, count))
    throw Fault(Kind::bounds, where, "the number of elements is {}, but an array has only {}; give fewer",
                count, room);
  return total_bytes(static_cast<std::uint64_t>(count), size);
}

/// A size of 0 stands for no second array.
void require_arrays(Call& call, std::int64_t count, Pointer one, std::uint64_t size, Pointer other,
                    std::uint64_t other_size) {
  const std::uint64_t bytes = require_length(call, one, count, size),
                      other_bytes = require_length(call, other, count, other_size);
  if (other_size != 0 && (other.address - one.address < bytes || one.address - other.address < other_bytes))
    throw Fault(Kind::usage, call.site->where,
                "the two arrays of {} elements overlap; copy one of them first", count);
}

}  // namespace

void add_prefix_sums(Table& table) {
  table.strict_header("accsh/prefix_sums.h", macros);
  table.host("void __accsh_require_arrays(long, const void*, size_t, const void*, size_t);",
             [](Call& call, std::int64_t count, Pointer one, std::uint64_t size, Pointer other,
                std::uint64_t other_size) { require_arrays(call, count, one, size, other, other_size); });
  for (const auto& [suffix, type] : {std::pair{"int", "int"},
                                     {"uint", "unsigned"},
                                     {"long", "long"},
                                     {"ulong", "unsigned long"},
                                     {"float", "float"},
                                     {"double", "double"}}) {
    table.instance(scan_text, type, suffix);
    table.instance(sum_text, type, suffix);
  }
}

}  // namespace accsh::stdlib
