// <string.h> and <strings.h>.
#include <algorithm>

#include "stdlib/checked.hpp"
#include "stdlib/state.hpp"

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
               const std::string_view all(readable(call, from, bytes), bytes);
               return found_at(from, all.find({readable(call, wanted, length), length}));
             });
  table.define("void bzero(void* to, size_t bytes) { memset(to, 0, bytes); }");
  table.define("void bcopy(const void* from, void* to, size_t bytes) { memmove(to, from, bytes); }");
  table.define("int bcmp(const void* a, const void* b, size_t bytes) { return memcmp(a, b, bytes); }");
}

/// In C, so that kernels can use them.
void add_comparisons(Table& table) {
  table.define("size_t strlen(const char* string) { size_t n = 0; while (string[n]) n++; return n; }");
  table.define(R"(size_t strnlen(const char* string, size_t most) {
    size_t n = 0;
    while (n < most && string[n]) n++;
    return n;
  })");
  table.define(R"(int memcmp(const void* a, const void* b, size_t bytes) {
    const unsigned char *first = a, *second = b;
    for (size_t i = 0; i < bytes; i++)
      if (first[i] != second[i]) return first[i] - second[i];
    return 0;
  })");
  table.define(R"(int strcmp(const char* first, const char* second) {
    size_t i = 0;
    while (first[i] && first[i] == second[i]) i++;
    return (unsigned char)first[i] - (unsigned char)second[i];
  })");
  table.define(R"(int strncmp(const char* first, const char* second, size_t most) {
    for (size_t i = 0; i < most; i++)
      if (!first[i] || first[i] != second[i]) return (unsigned char)first[i] - (unsigned char)second[i];
    return 0;
  })");
  table.define(R"(int strncasecmp(const char* first, const char* second, size_t most) {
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

/// The length of the run at the start of `string` whose characters are all in `set`, or all not. It reads no
/// further, so that splitting a long text takes linear time.
std::size_t run_length(const Call& call, Pointer string, std::string_view set, bool is_in_set) {
  std::size_t length = 0;
  for (const char letter : rest_of(string)) {
    if (letter == '\0' || (set.find(letter) != npos) != is_in_set) return length;
    ++length;
  }
  return string_at(call, string).size();
}

void add_searches(Table& table) {
  table.host("char* strchr(const char*, int);", [](Call& call, Pointer string, int code) {
    const auto letter = static_cast<char>(code);
    const Pointer stop = string + run_length(call, string, {&letter, 1}, false);
    return load<char>(call, stop) == letter ? stop : null_pointer;
  });
  table.host("char* strrchr(const char*, int);", [](Call& call, Pointer string, int code) {
    return found_at(string, whole_string(call, string).rfind(static_cast<char>(code)));
  });
  table.host("char* strstr(const char*, const char*);", [](Call& call, Pointer string, Pointer part) {
    return found_at(string, string_at(call, string).find(string_at(call, part)));
  });
  table.host("size_t strspn(const char*, const char*);", [](Call& call, Pointer string, Pointer set) {
    return run_length(call, string, string_at(call, set), true);
  });
  table.host("size_t strcspn(const char*, const char*);", [](Call& call, Pointer string, Pointer set) {
    return run_length(call, string, string_at(call, set), false);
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
  add_blocks(table);
  add_comparisons(table);
  add_copies(table);
  add_searches(table);
}

}  // namespace accsh::stdlib
