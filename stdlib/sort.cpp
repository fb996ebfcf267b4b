// The sort of <accsh.h>, in C with OpenACC. In its texts, `$` is an unsigned type as wide as the keys.

#include "stdlib/table.hpp"

namespace accsh::stdlib {
namespace {

constexpr std::string_view sort_macros = R"(
#define __ACCSH_SORT(keys, n, values, size) _Generic((keys), \
  int*: __accsh_sort_32, unsigned*: __accsh_sort_32, float*: __accsh_sort_32, double*: __accsh_sort_64, \
  long*: __accsh_sort_64, unsigned long*: __accsh_sort_64, long long*: __accsh_sort_64, \
  unsigned long long*: __accsh_sort_64, \
  default: __ACCSH_REFUSE("the keys must be float, double, or integers of 32 or 64 bits"))((void*)(keys), n, \
  _Generic((keys), float*: 0x7F800000, double*: 0x7FF0000000000000, default: 0), \
  (__typeof__(*(keys)))-1 < 0, values, size)
#define accsh_sort(keys, n) __ACCSH_SORT(keys, n, 0, 0)
#define accsh_sort_by_key(keys, values, n) __ACCSH_SORT(keys, n, (values), sizeof *(values))
)";

// A number whose unsigned order is the key's. `infinity` has the bits of that, or is 0 for integers.
constexpr std::string_view rank_text = R"($ __accsh_rank_@($ key, $ infinity, int is_signed) {
  $ sign = ($)1 << (8 * sizeof key - 1), size = key & ~sign;
  if (infinity == 0) return is_signed ? key ^ sign : key;
  return size > infinity ? ~($)0 : key & sign ? sign - size : sign + size;
})";

// One pass of a radix sort by bytes, which keeps the order of equal digits. A gang counts the digits of its
// run; the prefix sum of all counts, digit by digit, says where it puts each. All arrays are present.
constexpr std::string_view pass_text =
    R"(void __accsh_pass_@($* to, const $* from, long* to_order, const long* from_order, long n, long carried,
    $ infinity, int is_signed, int shift, long* places, long runs, long length) {
#pragma acc parallel loop gang default(present)
  for (long run = 0; run < runs; run++) {
    long end = n - run * length < length ? n : (run + 1) * length, count[256] = {0};
#pragma acc loop seq
    for (long i = run * length; i < end; i++) count[__accsh_rank_@(from[i], infinity, is_signed) >> shift & 255]++;
    for (int digit = 0; digit < 256; digit++) places[digit * runs + run] = count[digit];
  }
  __accsh_scan_long(places, places, 256 * runs, 1);
#pragma acc parallel loop gang default(present)
  for (long run = 0; run < runs; run++) {
    long end = n - run * length < length ? n : (run + 1) * length, next[256];
    for (int digit = 0; digit < 256; digit++) next[digit] = places[digit * runs + run];
#pragma acc loop seq
    for (long i = run * length; i < end; i++) {
      long place = next[__accsh_rank_@(from[i], infinity, is_signed) >> shift & 255]++;
      to[place] = from[i];
      if (carried == n) to_order[place] = from_order[i];
    }
  }
})";

// The same pass for a GPU, where neighbouring lanes must write to neighbouring places. So a gang first sorts
// each tile of 2,048 keys in shared memory. Each worker has 256 of them, and ranks 32 at a time: every lane
// sets its bit in a word for its digit, and counts the bits below its own. An item is a digit and that rank.
// Those words then take the tile's order. Only short keys have room there. The masks spare indices their
// checks.
constexpr std::string_view tiled_pass_text =
    R"(void __accsh_tiled_pass_@($* to, const $* from, long* to_order, const long* from_order, long n, long carried,
    $ infinity, int is_signed, int shift, long* places, long runs, long length) {
#pragma acc parallel loop gang num_workers(1) vector_length(256) default(present)
  for (long run = 0; run < runs; run++) {
    long end = n - run * length < length ? n : (run + 1) * length;
    int count[256];
#pragma acc loop vector
    for (int digit = 0; digit < 256; digit++) count[digit] = 0;
#pragma acc loop vector
    for (long i = run * length; i < end; i++) {
#pragma acc atomic
      count[__accsh_rank_@(from[i], infinity, is_signed) >> shift & 255]++;
    }
#pragma acc loop vector
    for (int digit = 0; digit < 256; digit++) places[digit * runs + run] = count[digit];
  }
  __accsh_scan_long(places, places, 256 * runs, 1);
#pragma acc parallel loop gang num_workers(8) vector_length(32) default(present)
  for (long run = 0; run < runs; run++) {
    long end = n - run * length < length ? n : (run + 1) * length, next[256], offset[256];
    unsigned short items[2048], counts[2048], totals[256], starts[256], groups[16];
    unsigned char is_last[256];
    unsigned peers[2048];
    $ keys[sizeof($) == 4 ? 2048 : 1];
#pragma acc loop worker vector
    for (int digit = 0; digit < 256; digit++) {
      next[digit & 255] = places[digit * runs + run];
#pragma acc loop seq
      for (int worker = 0; worker < 8; worker++) (peers + (digit & 255))[256 * worker] = 0;
    }
#pragma acc loop seq
    for (long tile = run * length; tile < end; tile += 2048) {
      int size = end - tile < 2048 ? end - tile : 2048;
#pragma acc loop worker
      for (int worker = 0; worker < 8; worker++) {
        int own = 256 * (worker & 7);
#pragma acc loop vector
        for (int lane = 0; lane < 32; lane++) {
          int first = own + (lane & 31);
#pragma acc loop seq
          for (int k = 0; k < 256; k += 32) {
            $ key = from[tile + (k < size - first ? first + k : 0)];
            if (sizeof key == 4) (keys + first)[k] = key;
            unsigned digit = __accsh_rank_@(key, infinity, is_signed) >> shift & 255;
            (items + first)[k] = (k < size - first ? digit : 255) << 8;
            (counts + first)[k] = 0;
          }
        }
#pragma acc loop seq
        for (int round = 0; round < 8; round++) {
          int first = own + 32 * (round & 7);
#pragma acc loop vector
          for (int lane = 0; lane < 32; lane++) {
#pragma acc atomic
            peers[(own + (items[first + (lane & 31)] >> 8)) & 2047] |= 1u << lane;
          }
#pragma acc loop vector
          for (int lane = 0; lane < 32; lane++) {
            int k = first + (lane & 31), cell = (own + (items[k] >> 8)) & 2047;
            items[k] += counts[cell] + __builtin_popcount(peers[cell] & ((1u << lane) - 1));
            is_last[own / 8 + (lane & 31)] = peers[cell] >> lane == 1;
          }
#pragma acc loop vector
          for (int lane = 0; lane < 32; lane++) {
            int k = first + (lane & 31), cell = (own + (items[k] >> 8)) & 2047;
            if (is_last[own / 8 + (lane & 31)]) counts[cell] = (items[k] & 255) + 1, peers[cell] = 0;
          }
        }
      }
#pragma acc loop worker vector
      for (int digit = 0; digit < 256; digit++) {
        unsigned sum = 0;
#pragma acc loop seq
        for (int k = 0; k < 2048; k += 256) {
          unsigned count = (counts + (digit & 255))[k];
          (counts + (digit & 255))[k] = sum;
          sum += count;
        }
        totals[digit & 255] = sum;
      }
#pragma acc loop worker vector
      for (int group = 0; group < 16; group++) {
        unsigned sum = 0, first = 16 * (group & 15);
#pragma acc loop seq
        for (int k = 0; k < 16; k++) (starts + first)[k] = sum, sum += (totals + first)[k];
        groups[group & 15] = sum;
      }
#pragma acc loop worker vector
      for (int digit = 0; digit < 256; digit++) {
        unsigned start = starts[digit & 255];
#pragma acc loop seq
        for (int group = 0; group < digit / 16; group++) start += groups[group & 15];
        starts[digit & 255] = start;
        offset[digit & 255] = next[digit & 255] - start;
        next[digit & 255] += totals[digit & 255];
      }
#pragma acc loop worker vector
      for (int thread = 0; thread < 256; thread++) {
#pragma acc loop seq
        for (int k = 0; k < 2048; k += 256) {
          unsigned item = (items + (thread & 255))[k];
          peers[(starts[item >> 8] + (counts + (item >> 8))[k] + (item & 255)) & 2047] = (item >> 8) << 16 | k + thread;
        }
      }
#pragma acc loop worker vector
      for (int thread = 0; thread < 256; thread++) {
#pragma acc loop seq
        for (int k = 0; k < 2048; k += 256) {
          unsigned entry = (peers + (thread & 255))[k], source = entry & 2047;
          long place = offset[entry >> 16 & 255] + thread + k;
          (peers + (thread & 255))[k] = 0;
          if (k < size - thread) to[place] = sizeof($) == 4 ? keys[source] : from[tile + source];
          if (k < size - thread && carried == n) to_order[place] = from_order[tile + source];
        }
      }
    }
  }
})";

// Digits that are the same in all keys take no pass. Values are not carried along, only their places.
constexpr std::string_view sort_text =
    R"(void __accsh_sort_@($* keys, long n, $ infinity, int is_signed, void* values, long size) {
  __accsh_require_arrays(n, keys, sizeof *keys, values, size);
  acc_wait_all();
  if (n < 2) return;
  long carried = size != 0 ? n : 1;
  $ spare[n], some = 0, all = ~($)0, *from = keys, *to = spare;
  long orders[2][carried], *from_order = orders[0], *to_order = orders[1];
  long length = 2048 * (n < 1 << 25 ? (n >> 21) + 1 : 16), runs = (n + length - 1) / length, places[256 * runs];
#pragma acc data copy(keys[0:n]) create(spare[0:n], orders[0:2][0:carried], places[0:256 * runs])
  {
#pragma acc parallel loop reduction(|:some) reduction(&:all) present(from_order[0:carried])
    for (long i = 0; i < n; i++) {
      $ rank = __accsh_rank_@(keys[i], infinity, is_signed);
      some |= rank;
      all &= rank;
      if (carried == n) from_order[i] = i;
    }
    for (int shift = 0; shift < 8 * sizeof *keys; shift += 8) {
      if (((some ^ all) >> shift & 255) == 0) continue;
      (acc_get_device_type() == acc_device_nvidia ? __accsh_tiled_pass_@ : __accsh_pass_@)(
          to, from, to_order, from_order, n, carried, infinity, is_signed, shift, places, runs, length);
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

}  // namespace

void add_sort(Table& table) {
  table.strict_header("accsh/sort.h", sort_macros);
  for (const std::string_view text : {rank_text, pass_text, tiled_pass_text, sort_text}) {
    table.instance(text, "unsigned", "32");
    table.instance(text, "unsigned long", "64");
  }
  table.instance(reorder_text, "unsigned char", "8");
  table.instance(reorder_text, "unsigned", "32");
}

}  // namespace accsh::stdlib
