// `qsort` and `bsearch`. They are C, so kernels can call them.
#include "stdlib/table.hpp"

namespace accsh::stdlib {
namespace {

/// A merge sort with no recursion and a buffer of fixed size, since a GPU sets the deepest stack aside for
/// every thread that it can hold. Runs that the buffer cannot take are cut at a pivot, and their middles
/// exchanged.
void add_sort_in_place(Table& table) {
  table.define(R"(void __rotate_bytes(char* first, size_t left, size_t right, char* spare, size_t room) {
    while (left > room && right > room) {
      size_t bytes = left < right ? left : right;
      char* from = first + left - bytes;
      for (size_t done = 0; done < bytes; done += room) {
        size_t piece = bytes - done < room ? bytes - done : room;
        memcpy(spare, from + done, piece);
        memcpy(from + done, from + bytes + done, piece);
        memcpy(from + bytes + done, spare, piece);
      }
      if (left < right) first += left, right -= left;
      else left -= right;
    }
    if (left <= room) {
      memcpy(spare, first, left);
      memmove(first, first + left, right);
      memcpy(first + right, spare, left);
    } else {
      memcpy(spare, first + left, right);
      memmove(first + right, first, left);
      memcpy(first, spare, right);
    }
  })");
  table.define(R"(void __sort_in_place(char* array, size_t count, size_t size,
                                       int (*compare)(const void*, const void*)) {
    _Alignas(16) char spare[256];
    size_t middles[44], ends[44];
    for (size_t run = 1; run < count; run *= 2) {
      for (size_t pair = 0; pair + run < count; pair += 2 * run) {
        size_t first = pair, middle = pair + run, end = middle + run < count ? middle + run : count;
        for (int waiting = 0;;) {
          size_t bytes = (middle - first) * size;
          if (bytes > sizeof spare && middle < end) {
            size_t pivot = first + (middle - first) / 2, low = middle;
            for (size_t high = end; low < high;) {
              size_t probe = (low + high) / 2;
              if (compare(array + pivot * size, array + probe * size) > 0) low = probe + 1;
              else high = probe;
            }
            __rotate_bytes(array + pivot * size, (middle - pivot) * size, (low - middle) * size, spare, sizeof spare);
            middles[waiting] = low, ends[waiting++] = end;
            end = pivot + (low - middle), middle = pivot;
            continue;
          }
          if (middle < end) {
            char *next = array + first * size, *left = spare, *right = next + bytes;
            memcpy(spare, next, bytes);
            for (; left < spare + bytes && right < array + end * size; next += size)
              memcpy(next, (compare(left, right) <= 0 ? (left += size) : (right += size)) - size, size);
            memcpy(next, left, spare + bytes - left);
          }
          if (waiting == 0) break;
          first = end + 1, middle = middles[--waiting], end = ends[waiting];
        }
      }
    }
  })");
}

}  // namespace

void add_searching(Table& table) {
  add_sort_in_place(table);
  // A merge sort, as glibc's is, so that equal keys keep their order and programs print the same.
  table.define(R"(void __merge_sort(char* array, size_t count, size_t size, char* spare,
                                    int (*compare)(const void*, const void*)) {
    if (count < 2) return;
    char *middle = array + count / 2 * size, *end = array + count * size;
    __merge_sort(array, count / 2, size, spare, compare);
    __merge_sort(middle, count - count / 2, size, spare, compare);
    char *left = array, *right = middle, *next = spare;
    for (; left < middle && right < end; next += size) {
      char* from = compare(left, right) <= 0 ? (left += size) : (right += size);
      if (size == 4) memcpy(next, from - 4, 4);
      else if (size == 8) memcpy(next, from - 8, 8);
      else memcpy(next, from - size, size);
    }
    memmove(array + (next - spare), left, middle - left);
    memcpy(array, spare, next - spare);
  })");
  table.define(
      R"(void __sort_with_copy(char* array, size_t count, size_t size, int (*compare)(const void*, const void*)) {
    char spare[count * size + 1];
    __merge_sort(array, count, size, spare, compare);
  })");
  table.define(
      R"(void qsort(void* array, size_t count, size_t size, int (*compare)(const void*, const void*)) {
    if (__accsh_on_device()) __sort_in_place(array, count, size, compare);
    else __sort_with_copy(array, count, size, compare);
  })");
  table.define(R"(void* bsearch(const void* key, const void* array, size_t count, size_t size,
                                int (*compare)(const void*, const void*)) {
    for (size_t low = 0, high = count; low < high;) {
      size_t middle = (low + high) / 2;
      char* element = (char*)array + middle * size;
      int order = compare(key, element);
      if (order == 0) return element;
      if (order < 0) high = middle;
      else low = middle + 1;
    }
    return NULL;
  })");
}

}  // namespace accsh::stdlib
