// The prefix sums and the sort of <accsh.h>. They are written in C with OpenACC, so that one text serves
// every device. In a text, `$` is the type of the elements and `@` ends the names of its functions.

#include <algorithm>
#include <utility>

#include "stdlib/checked.hpp"

namespace accsh::stdlib {
namespace {

// The second `_Generic` of a sum refuses an array of another type.

constexpr std::string_view macros = R"(
#define __ACCSH_SUM(out, in, n, is_exclusive) _Generic((out), \
  int*: __accsh_sum_int, unsigned*: __accsh_sum_uint, long*: __accsh_sum_long, \
  unsigned long*: __accsh_sum_ulong, long long*: __accsh_sum_long, unsigned long long*: __accsh_sum_ulong, \
  float*: __accsh_sum_float, double*: __accsh_sum_double)((void*)(out), \
  _Generic(&*(in), __typeof__(*(out))*: (const void*)(in), const __typeof__(*(out))*: (const void*)(in)), \
  n, is_exclusive)
#define accsh_prefix_sum(out, in, n) __ACCSH_SUM(out, in, n, 0)
#define accsh_exclusive_sum(out, in, n) __ACCSH_SUM(out, in, n, 1)
#define __ACCSH_SORT(keys, n, values, size) _Generic((keys), \
  int*: __accsh_sort_32, unsigned*: __accsh_sort_32, float*: __accsh_sort_32, double*: __accsh_sort_64, \
  long*: __accsh_sort_64, unsigned long*: __accsh_sort_64, long long*: __accsh_sort_64, \
  unsigned long long*: __accsh_sort_64)((void*)(keys), n, \
  _Generic((keys), float*: 0x7F800000, double*: 0x7FF0000000000000, default: 0), \
  (__typeof__(*(keys)))-1 < 0, values, size)
#define accsh_sort(keys, n) __ACCSH_SORT(keys, n, 0, 0)
#define accsh_sort_by_key(keys, values, n) __ACCSH_SORT(keys, n, (values), sizeof *(values))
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

// A number whose unsigned order is the key's. `infinity` has the bits of that, or is 0 for integers.
constexpr std::string_view rank_text = R"($ __accsh_rank_@($ key, $ infinity, int is_signed) {
  $ sign = ($)1 << (8 * sizeof key - 1), size = key & ~sign;
  if (infinity == 0) return is_signed ? key ^ sign : key;
  return size > infinity ? ~($)0 : key & sign ? sign - size : sign + size;
})";

// One pass of a radix sort, which keeps the order of equal digits. A thread counts the digits of its run; the
// prefix sum of all counts, digit by digit, says where it puts each. Short runs and digits suit a GPU.
constexpr std::string_view pass_text =
    R"(void __accsh_pass_@($* to, const $* from, long* to_order, const long* from_order, long n, long carried,
                  $ infinity, int is_signed, int shift, int digits, long length) {
  long runs = (n + length - 1) / length, places[digits * runs];
#pragma acc data create(places[0:digits * runs])
  {
#pragma acc parallel loop gang vector present(from[0:n])
    for (long run = 0; run < runs; run++) {
      long end = n - run * length < length ? n : (run + 1) * length;
      int count[256];
#pragma acc loop seq
      for (int digit = 0; digit < digits; digit++) count[digit] = 0;
#pragma acc loop seq
      for (long i = run * length; i < end; i++) count[__accsh_rank_@(from[i], infinity, is_signed) >> shift & (digits - 1) & 255]++;
#pragma acc loop seq
      for (int digit = 0; digit < digits; digit++) places[digit * runs + run] = count[digit];
    }
    __accsh_sum_long(places, places, digits * runs, 1);
#pragma acc parallel loop gang vector present(from[0:n], to[0:n], from_order[0:carried], to_order[0:carried])
    for (long run = 0; run < runs; run++) {
      long end = n - run * length < length ? n : (run + 1) * length, next[256];
#pragma acc loop seq
      for (int digit = 0; digit < digits; digit++) next[digit] = places[digit * runs + run];
#pragma acc loop seq
      for (long i = run * length; i < end; i++) {
        $ key = from[i];
        long place = next[__accsh_rank_@(key, infinity, is_signed) >> shift & (digits - 1) & 255]++;
        to[place] = key;
        if (carried == n) to_order[place] = from_order[i];
      }
    }
  }
})";

// Digits that are the same in all keys take no pass. Values are not carried along, only their places.
constexpr std::string_view sort_text =
    R"(void __accsh_sort_@($* keys, long n, $ infinity, int is_signed, void* values, long size) {
  __accsh_require_apart(keys, keys, n, sizeof *keys);
  if (size != 0) __accsh_require_apart(values, values, n, size);
  if (n < 2) return;
  int is_gpu = acc_get_device_type() == acc_device_nvidia && n > 4096, bits = is_gpu ? 4 : 8;
  long length = is_gpu ? 64 : 16384, carried = size != 0 ? n : 1;
  $ spare[n], some = 0, all = ~($)0, *from = keys, *to = spare;
  long orders[2][carried], *from_order = orders[0], *to_order = orders[1];
#pragma acc data copy(keys[0:n]) create(spare[0:n], orders[0:2][0:carried])
  {
#pragma acc parallel loop reduction(|:some) reduction(&:all) present(from_order[0:carried])
    for (long i = 0; i < n; i++) {
      $ rank = __accsh_rank_@(keys[i], infinity, is_signed);
      some |= rank;
      all &= rank;
      if (carried == n) from_order[i] = i;
    }
    for (int shift = 0; shift < 8 * sizeof *keys; shift += bits) {
      if (((some ^ all) >> shift & ((1 << bits) - 1)) == 0) continue;
      __accsh_pass_@(to, from, to_order, from_order, n, carried, infinity, is_signed, shift, 1 << bits, length);
      $* sorted = to;
      to = from, from = sorted;
      long* order = to_order;
      to_order = from_order, from_order = order;
    }
    if (from != keys) {
#pragma acc parallel loop
      for (long i = 0; i < n; i++) keys[i] = spare[i];
    }
    if (size != 0 && (size | (long)values) % 4 == 0) __accsh_reorder_32(values, from_order, n, size / 4);
    else if (size != 0) __accsh_reorder_8(values, from_order, n, size);
  }
})";

// Each value is `width` elements.
constexpr std::string_view reorder_text =
    R"(void __accsh_reorder_@($* values, const long* order, long n, long width) {
  $ old[n * width];
#pragma acc data present(order[0:n]) copy(values[0:n * width]) create(old[0:n * width])
  {
#pragma acc parallel loop
    for (long i = 0; i < n * width; i++) old[i] = values[i];
#pragma acc parallel loop gang vector
    for (long i = 0; i < n; i++) {
#pragma acc loop seq
      for (long k = 0; k < width; k++) values[i * width + k] = old[order[i] * width + k];
    }
  }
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

void add_algorithms(Table& table) {
  table.strict_header("accsh/algorithms.h", macros);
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
  for (const std::string_view text : {rank_text, pass_text, sort_text}) {
    table.instance(text, "unsigned", "32");
    table.instance(text, "unsigned long", "64");
  }
  table.instance(reorder_text, "unsigned char", "8");
  table.instance(reorder_text, "unsigned", "32");
}

}  // namespace accsh::stdlib
