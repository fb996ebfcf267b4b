// <dirent.h>, <glob.h> and <fnmatch.h>. What they give lies in the script's heap, and is checked as that is.
#include <dirent.h>
#include <fnmatch.h>
#include <glob.h>

#include <memory>

#include "stdlib/allocation.hpp"
#include "stdlib/paths.hpp"
#include "stdlib/table.hpp"

namespace accsh::stdlib {
namespace {

/// Stores a new array of all the entries of a folder, and gives their number or -1.
int read_folder(const Call& call, Pointer path, Pointer cell) {
  std::vector<dirent> entries;
  const int result = on_path(call, path, [&](const char* name) {
    const std::unique_ptr<DIR, int (*)(DIR*)> folder(::opendir(name), ::closedir);
    if (folder == nullptr) return -1;
    while (const dirent* entry = ::readdir(folder.get())) {
      dirent& copy = entries.emplace_back(dirent{entry->d_ino, entry->d_off, sizeof(dirent), entry->d_type});
      std::string_view(entry->d_name).copy(copy.d_name, sizeof copy.d_name - 1);
    }
    return 0;
  });
  const Pointer array = result == 0 ? allocate(call, entries.size() * sizeof(dirent)) : null_pointer;
  if (is_null(array)) return -1;
  store_bytes(call, array, {reinterpret_cast<const char*>(entries.data()), entries.size() * sizeof(dirent)});
  store_pointer(call, cell, array);
  return static_cast<int>(entries.size());
}

void add_dirent(Table& table) {
  table.header("dirent.h", R"(
#define DT_UNKNOWN 0
#define DT_FIFO 1
#define DT_CHR 2
#define DT_DIR 4
#define DT_BLK 6
#define DT_REG 8
#define DT_LNK 10
#define DT_SOCK 12
#define _DIRENT_HAVE_D_TYPE 1
)");
  table.text("struct dirent", R"(struct dirent {
    ino_t d_ino;
    off_t d_off;
    unsigned short d_reclen;
    unsigned char d_type;
    char d_name[256];
  };)");
  table.define(
      "typedef struct __dirstream { struct dirent* __entries; int __count, __next; char* __path; } DIR;");
  table.host("int __read_folder(const char*, struct dirent**);",
             [](Call& call, Pointer path, Pointer cell) { return read_folder(call, path, cell); });

  table.define(R"(int closedir(DIR* folder) {
    free(folder->__entries), free(folder->__path), free(folder);
    return 0;
  })");
  table.define(R"(DIR* opendir(const char* path) {
    DIR* folder = calloc(1, sizeof *folder);
    if (!folder) return NULL;
    folder->__path = realpath(path, NULL);
    if (folder->__path && (folder->__count = __read_folder(path, &folder->__entries)) >= 0) return folder;
    closedir(folder);
    return NULL;
  })");
  table.define(R"(struct dirent* readdir(DIR* folder) {
    return folder->__next < folder->__count ? &folder->__entries[folder->__next++] : NULL;
  })");
  table.define(R"(void rewinddir(DIR* folder) {
    free(folder->__entries);
    folder->__entries = NULL, folder->__next = 0;
    folder->__count = __read_folder(folder->__path, &folder->__entries);
  })");
  table.define("long telldir(DIR* folder) { return folder->__next; }");
  table.define("void seekdir(DIR* folder, long place) { folder->__next = place; }");
  table.define(R"(int alphasort(const struct dirent** a, const struct dirent** b) {
    return strcmp((*a)->d_name, (*b)->d_name);
  })");
  table.define(R"(int scandir(const char* path, struct dirent*** list, int (*keeps)(const struct dirent*),
                              int (*compare)(const struct dirent**, const struct dirent**)) {
    struct dirent* all;
    int count = __read_folder(path, &all), kept = 0;
    if (count < 0) return -1;
    struct dirent** chosen = malloc(count * sizeof *chosen);
    for (int i = 0; chosen && i < count; i++) {
      if (keeps && !keeps(&all[i])) continue;
      if ((chosen[kept] = malloc(sizeof *all))) {
        *chosen[kept++] = all[i];
        continue;
      }
      while (kept > 0) free(chosen[--kept]);
      free(chosen), chosen = NULL;
    }
    free(all);
    if (!chosen) return -1;
    if (compare) qsort(chosen, kept, sizeof *chosen, (int (*)(const void*, const void*))compare);
    *list = chosen;
    return kept;
  })");
}

struct Matches {
  int result = 0;
  std::vector<std::string> paths;
  std::vector<std::pair<std::string, int>> errors;
};

Matches find_matches(const std::string& pattern, int flags) {
  // The system's callback takes no context, and a script's must not run within the system's frames.
  thread_local Matches* current = nullptr;
  Matches matches;
  current = &matches;
  const auto note_error = [](const char* path, int code) {
    current->errors.emplace_back(path, code);
    return 0;
  };
  glob_t found{};
  const std::unique_ptr<glob_t, void (*)(glob_t*)> owner(&found, ::globfree);
  matches.result =
      ::glob(pattern.c_str(), flags & ~(GLOB_APPEND | GLOB_DOOFFS | GLOB_ALTDIRFUNC), note_error, &found);
  current = nullptr;
  matches.paths.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  return matches;
}

bool is_aborted(const Call& call, Pointer on_error, const Matches& matches) {
  return !is_null(on_error) && std::ranges::any_of(matches.errors, [&](const auto& error) {
    const std::array<runtime::Value, 2> arguments{
        {{.pointer = state_of(call).intern(error.first)}, {.integer = error.second}}};
    runtime::Value result{};
    call.thread->call_pointer(on_error.address, {Scalar::i32, {Scalar::ptr, Scalar::i32}}, arguments.data(),
                              result, *call.site);
    return result.integer != 0;
  });
}

/// Adds to the `glob_t` at `list`, which is sound.
int add_matches(const Call& call, Pointer pattern, int flags, Pointer on_error, Pointer list) {
  const std::string text = copy_of_string(call, pattern);
  if (!state_of(call).options.allow_files) {
    set_errno(call, EACCES);
    return GLOB_ABORTED;
  }
  const Matches matches = find_matches(text, flags);
  if (is_aborted(call, on_error, matches)) return GLOB_ABORTED;
  if (matches.result != 0) return matches.result;

  const Pointer cell = list + offsetof(glob_t, gl_pathv);
  const auto skipped = load<std::size_t>(call, list + offsetof(glob_t, gl_offs));
  auto count = load<std::size_t>(call, list);
  const Pointer old = load_pointer(call, cell);
  const std::uint64_t bytes = total_bytes(skipped + count + matches.paths.size() + 1, sizeof(char*));
  const Pointer array = reallocate(call, old, bytes);
  if (is_null(array)) return GLOB_NOSPACE;
  if (is_null(old)) std::memset(writable(call, array, bytes), 0, bytes);
  store_pointer(call, cell, array);
  for (const std::string& path : matches.paths) {
    const Pointer copy = duplicate(call, path);
    store(call, array + (skipped + count) * sizeof(char*), std::array<runtime::Address, 2>{copy.address, 0});
    if (is_null(copy)) return GLOB_NOSPACE;
    store(call, list, ++count);
  }
  return 0;
}

void add_patterns(Table& table) {
  table.header("glob.h", R"(
#define GLOB_ERR 1
#define GLOB_MARK 2
#define GLOB_NOSORT 4
#define GLOB_DOOFFS 8
#define GLOB_NOCHECK 16
#define GLOB_APPEND 32
#define GLOB_NOESCAPE 64
#define GLOB_PERIOD 128
#define GLOB_BRACE 1024
#define GLOB_NOMAGIC 2048
#define GLOB_TILDE 4096
#define GLOB_ONLYDIR 8192
#define GLOB_NOSPACE 1
#define GLOB_ABORTED 2
#define GLOB_NOMATCH 3
)");
  table.define("typedef struct { size_t gl_pathc; char** gl_pathv; size_t gl_offs; } glob_t;");
  table.host("int __glob(const char*, int, void*, void*);",
             [](Call& call, Pointer pattern, int flags, Pointer on_error, Pointer list) {
               return add_matches(call, pattern, flags, on_error, list);
             });
  table.define(R"(int glob(const char* pattern, int flags, int (*on_error)(const char*, int), glob_t* list) {
    if (!(flags & GLOB_APPEND)) *list = (glob_t){.gl_offs = flags & GLOB_DOOFFS ? list->gl_offs : 0};
    return __glob(pattern, flags, on_error, list);
  })");
  table.define(R"(void globfree(glob_t* list) {
    for (size_t i = 0; i < list->gl_pathc; i++) free(list->gl_pathv[list->gl_offs + i]);
    free(list->gl_pathv);
    list->gl_pathc = 0, list->gl_pathv = NULL;
  })");

  table.header("fnmatch.h", R"(
#define FNM_PATHNAME 1
#define FNM_NOESCAPE 2
#define FNM_PERIOD 4
#define FNM_CASEFOLD 16
#define FNM_NOMATCH 1
)");
  table.host("int fnmatch(const char*, const char*, int);", [](Call& call, Pointer pattern, Pointer text,
                                                               int flags) {
    // The system's extended patterns can take exponential time, in which nothing could stop the script.
    if ((flags & FNM_EXTMATCH) != 0) return failure(call, EINVAL);
    return ::fnmatch(copy_of_string(call, pattern).c_str(), copy_of_string(call, text).c_str(), flags);
  });
}

}  // namespace

void add_folders(Table& table) {
  add_dirent(table);
  add_patterns(table);
  for (const char* name : {"dirent.h", "glob.h", "fnmatch.h"})
    table.yield(name, LibraryText::Yields::to_named_folders);
}

}  // namespace accsh::stdlib
