// <string.h> and <strings.h>.
#include <strings.h>

#include <algorithm>
#include <clocale>

#include "stdlib/allocation.hpp"
#include "stdlib/checked.hpp"
#include "stdlib/state.hpp"
#include "stdlib/text_search.hpp"

namespace accsh::stdlib {
namespace {

constexpr std::size_t npos = std::string_view::npos;

Pointer found_at(Pointer start, std::size_t offset) { return offset == npos ? null_pointer : start + offset; }

Pointer move_bytes(const Call& call, Pointer to, Pointer from, std::size_t bytes) {
  store_bytes(call, to, {readable(call, from, bytes), bytes});
  return to;
}

/// With its terminator, which `strchr` can find.
std::string_view whole_string(const Call& call, Pointer string) {
  return rest_of(string).substr(0, string_at(call, string).size() + 1);
}

void add_blocks(Table& table) {
  table.host("void* memcpy(void*, const void*, size_t);",
             [](Call& call, Pointer to, Pointer from, std::size_t bytes) {
               return move_bytes(call, to, from, bytes);
             });
  table.host("void* memmove(void*, const void*, size_t);",
             [](Call& call, Pointer to, Pointer from, std::size_t bytes) {
               return move_bytes(call, to, from, bytes);
             });
  table.host("void* memset(void*, int, size_t);", [](Call& call, Pointer to, int byte, std::size_t bytes) {
    std::fill_n(writable(call, to, bytes), bytes, static_cast<char>(byte));
    return to;
  });
  // It stops at the first match, so only the bytes up to that need exist.
  table.host("void* memchr(const void*, int, size_t);",
             [](Call& call, Pointer from, int byte, std::size_t bytes) {
               const std::size_t offset = rest_of(from).substr(0, bytes).find(static_cast<char>(byte));
               if (offset == npos) readable(call, from, bytes);
               return found_at(from, offset);
             });
  table.host("void* memmem(const void*, size_t, const void*, size_t);",
             [](Call& call, Pointer from, std::size_t bytes, Pointer wanted, std::size_t length) {
               const char* all = readable(call, from, bytes);
               const char* part = readable(call, wanted, length);
               if (length == 0 || bytes < length) return length == 0 ? from : null_pointer;
               const auto* found = static_cast<const char*>(::memmem(all, bytes, part, length));
               return found == nullptr ? null_pointer : from + static_cast<std::size_t>(found - all);
             });
  table.define("void bzero(void* to, size_t bytes) { memset(to, 0, bytes); }");
  table.define("void bcopy(const void* from, void* to, size_t bytes) { memmove(to, from, bytes); }");
  table.define("int bcmp(const void* a, const void* b, size_t bytes) { return memcmp(a, b, bytes); }");
}

/// What a shortcut may read. `--check` is to see each byte, so it gets none.
[[gnu::always_inline]] inline std::string_view shortcut_bytes(const Call& call, Pointer pointer,
                                                              std::size_t most) {
  return bytes_at_hand(pointer).substr(0, monitor_of(call) == nullptr ? most : 0);
}

/// The order that `compare` finds, plus 256; or zero if it would have to read outside an allocation.
template <typename Compare>
[[gnu::always_inline]] inline int known_order(const Call& call, Pointer first, Pointer second,
                                              std::size_t most, bool are_strings, Compare compare) {
  const std::string_view one = shortcut_bytes(call, first, most), other = shortcut_bytes(call, second, most);
  const std::size_t room = std::min(one.size(), other.size());
  if (room == 0) return 0;
  const int order = compare(&one.front(), &other.front(), room);
  const bool is_known = order != 0 || room == most ||
                        (are_strings && (one[room - 1] == '\0' || length_in(one.substr(0, room)) < room));
  return is_known ? order + 256 : 0;
}

/// The host program may have chosen another locale.
int compare_ignoring_case(const char* first, const char* second, std::size_t most) {
  static const locale_t plain = ::newlocale(LC_ALL_MASK, "C", nullptr);
  return ::strncasecmp_l(first, second, most, plain);
}

void add_shortcuts(Table& table) {
  table.shortcut("size_t __known_length(const char*, size_t);",
                 [](Call& call, Pointer string, std::size_t most) {
                   return length_in(shortcut_bytes(call, string, most));
                 });
  table.shortcut("int __known_memcmp(const void*, const void*, size_t);",
                 [](Call& call, Pointer first, Pointer second, std::size_t bytes) {
                   return known_order(call, first, second, bytes, false, std::memcmp);
                 });
  table.shortcut("int __known_strncmp(const char*, const char*, size_t);",
                 [](Call& call, Pointer first, Pointer second, std::size_t most) {
                   return known_order(call, first, second, most, true, std::strncmp);
                 });
  table.shortcut("int __known_strncasecmp(const char*, const char*, size_t);",
                 [](Call& call, Pointer first, Pointer second, std::size_t most) {
                   return known_order(call, first, second, most, true, compare_ignoring_case);
                 });
  table.borrow_pointers("__known_length __known_memcmp __known_strncmp __known_strncasecmp");
}

/// In C, so that kernels can use them. The loops serve a GPU, and whatever ends in a fault.
void add_comparisons(Table& table) {
  table.define(R"(size_t strlen(const char* string) {
    size_t n = __known_length(string, SIZE_MAX);
    while (string[n]) n++;
    return n;
  })");
  table.define(R"(size_t strnlen(const char* string, size_t most) {
    size_t n = __known_length(string, most);
    while (n < most && string[n]) n++;
    return n;
  })");
  table.define(R"(int memcmp(const void* a, const void* b, size_t bytes) {
    int known = bytes > 8 ? __known_memcmp(a, b, bytes) : 0;
    if (known) return known - 256;
    const unsigned char *first = a, *second = b;
    for (size_t i = 0; i < bytes; i++)
      if (first[i] != second[i]) return first[i] - second[i];
    return 0;
  })");
  table.define(R"(int strcmp(const char* first, const char* second) {
    int known = *first == *second ? __known_strncmp(first, second, SIZE_MAX) : 0;
    if (known) return known - 256;
    size_t i = 0;
    while (first[i] && first[i] == second[i]) i++;
    return (unsigned char)first[i] - (unsigned char)second[i];
  })");
  table.define(R"(int strncmp(const char* first, const char* second, size_t most) {
    int known = __known_strncmp(first, second, most);
    if (known) return known - 256;
    for (size_t i = 0; i < most; i++)
      if (!first[i] || first[i] != second[i]) return (unsigned char)first[i] - (unsigned char)second[i];
    return 0;
  })");
  table.define(R"(int strncasecmp(const char* first, const char* second, size_t most) {
    int known = __known_strncasecmp(first, second, most);
    if (known) return known - 256;
    for (size_t i = 0; i < most; i++) {
      int order = tolower((unsigned char)first[i]) - tolower((unsigned char)second[i]);
      if (order || !first[i]) return order;
    }
    return 0;
  })");
  table.define("int strcasecmp(const char* a, const char* b) { return strncasecmp(a, b, SIZE_MAX); }");
  table.define("int strcoll(const char* a, const char* b) { return strcmp(a, b); }");
}

void add_copies(Table& table) {
  table.host("char* strcpy(char*, const char*);", [](Call& call, Pointer to, Pointer from) {
    store_string(call, to, string_at(call, from));
    return to;
  });
  table.host("char* strncpy(char*, const char*, size_t);",
             [](Call& call, Pointer to, Pointer from, std::size_t size) {
               const std::string_view text = string_at(call, from, size);
               char* place = writable(call, to, size);
               store_bytes(call, to, text);
               std::fill(place + text.size(), place + size, '\0');
               return to;
             });
  table.host("char* strcat(char*, const char*);", [](Call& call, Pointer to, Pointer from) {
    store_string(call, to + string_at(call, to).size(), string_at(call, from));
    return to;
  });
  table.host("char* strncat(char*, const char*, size_t);",
             [](Call& call, Pointer to, Pointer from, std::size_t most) {
               store_string(call, to + string_at(call, to).size(), string_at(call, from, most));
               return to;
             });
  table.define("char* stpcpy(char* to, const char* from) { return to + strlen(strcpy(to, from)); }");
  table.define(
      R"(size_t strxfrm(char* to, const char* from, size_t size) { return snprintf(to, size, "%s", from); })");
  table.host("char* strdup(const char*);",
             [](Call& call, Pointer from) { return duplicate(call, string_at(call, from)); });
  table.host("char* strndup(const char*, size_t);", [](Call& call, Pointer from, std::size_t most) {
    return duplicate(call, string_at(call, from, most));
  });
  table.host("char* strerror(int);",
             [](Call& call, int code) { return state_of(call).intern(error_text(code)); });
}

/// Passes on where a search of `string` has stopped, which is a fault if that is the end of its allocation.
std::size_t stop_in(const Call& call, Pointer string, std::size_t offset) {
  return offset != npos ? offset : string_at(call, string).size();
}

Pointer find_part(const Call& call, Pointer string, Pointer part) {
  const std::string_view wanted = string_at(call, part);
  if (wanted.empty()) return string;
  const std::string_view text = rest_of(string);
  const std::size_t stop = stop_in(call, string, find_part_or_end(text, wanted));
  const bool is_found = stop < text.size() && text[stop] != '\0';
  if (runtime::Monitor* monitor = monitor_of(call))
    monitor->read(string, stop + (is_found ? wanted.size() : 1), runtime::Monitor::Reading::uses, *call.site);
  return is_found ? string + stop : null_pointer;
}

void add_searches(Table& table) {
  table.host("char* strchr(const char*, int);", [](Call& call, Pointer string, int code) {
    const auto letter = static_cast<char>(code);
    const Pointer stop = string + stop_in(call, string, find_letter_or_end(rest_of(string), letter));
    return load<char>(call, stop) == letter ? stop : null_pointer;
  });
  table.host("char* strrchr(const char*, int);", [](Call& call, Pointer string, int code) {
    return found_at(string, find_last_letter(whole_string(call, string), static_cast<char>(code)));
  });
  table.host("char* strstr(const char*, const char*);",
             [](Call& call, Pointer string, Pointer part) { return find_part(call, string, part); });
  table.host("size_t strspn(const char*, const char*);", [](Call& call, Pointer string, Pointer set) {
    return stop_in(call, string, find_other_or_end(rest_of(string), string_at(call, set)));
  });
  table.host("size_t strcspn(const char*, const char*);", [](Call& call, Pointer string, Pointer set) {
    return stop_in(call, string, find_any_or_end(rest_of(string), string_at(call, set)));
  });
  table.define(R"(char* strpbrk(const char* string, const char* set) {
    string += strcspn(string, set);
    return *string ? (char*)string : NULL;
  })");
  table.define(R"(char* strsep(char** rest, const char* set) {
    char* string = *rest;
    if (string && (*rest = strpbrk(string, set))) *(*rest)++ = 0;
    return string;
  })");
  table.define(R"(char* strtok_r(char* string, const char* set, char** rest) {
    if (!string && !(string = *rest)) return NULL;
    *rest = string + strspn(string, set);
    return **rest ? strsep(rest, set) : NULL;
  })");
  table.define(
      "char* strtok(char* string, const char* set) { static char* rest; return strtok_r(string, set, &rest); "
      "}");
}

}  // namespace

void add_strings(Table& table) {
  for (const char* name : {"string.h", "strings.h", "memory.h"}) table.header(name, "#include <stddef.h>\n");
  table.define("char* index(const char* text, int letter) { return strchr(text, letter); }");
  table.define("char* rindex(const char* text, int letter) { return strrchr(text, letter); }");
  table.define("void explicit_bzero(void* to, size_t bytes) { memset(to, 0, bytes); }");
  add_blocks(table);
  add_shortcuts(table);
  add_comparisons(table);
  add_copies(table);
  add_searches(table);
}

}  // namespace accsh::stdlib
