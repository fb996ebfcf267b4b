// <assert.h>, <errno.h>, and of <stdlib.h> memory, sorting, the environment and the program's end.
#include <bit>
#include <cstdlib>

#include "stdlib/checked.hpp"
#include "stdlib/state.hpp"

namespace accsh::stdlib {
namespace {

using enum ir::Builtin::Kind;

Pointer allocate_aligned(const Call& call, std::size_t align, std::size_t bytes) {
  if (align > runtime::Memory::largest_object) return null_pointer;
  return allocate(call, bytes, std::bit_ceil(std::max<std::size_t>(align, 16)));
}

void add_memory(Table& table) {
  table.builtin(heap, "void* malloc(size_t);",
                [](Call& call, std::size_t bytes) { return allocate(call, bytes); });
  table.builtin(heap, "void* calloc(size_t, size_t);", [](Call& call, std::size_t count, std::size_t size) {
    const Pointer block = allocate(call, total_bytes(count, size));
    if (runtime::Monitor* monitor = monitor_of(call)) monitor->written(block, block.bounds->size, *call.site);
    return block;
  });
  table.host("void* realloc(void*, size_t);",
             [](Call& call, Pointer block, std::size_t bytes) { return reallocate(call, block, bytes); });
  table.host("void* reallocarray(void*, size_t, size_t);",
             [](Call& call, Pointer block, std::size_t count, std::size_t size) {
               return reallocate(call, block, total_bytes(count, size));
             });
  table.builtin(heap, "void free(void*);", [](Call& call, Pointer block) {
    const runtime::Allocation* object = runtime::allocation_of(block);
    const bool is_foreign =
        object != nullptr && object->origin == runtime::Origin::foreign && object->is_live;
    if (is_foreign && state_of(call).adoptions.free(call, block.address)) return;
    call.thread->memory().free(block, *call.site);
  });
  table.host("void* aligned_alloc(size_t, size_t);", [](Call& call, std::size_t align, std::size_t bytes) {
    return allocate_aligned(call, align, bytes);
  });
  table.host("int posix_memalign(void**, size_t, size_t);",
             [](Call& call, Pointer cell, std::size_t align, std::size_t bytes) {
               if (!std::has_single_bit(align) || align < sizeof(void*)) return EINVAL;
               const Pointer block = allocate_aligned(call, align, bytes);
               if (is_null(block)) return ENOMEM;
               store_pointer(call, cell, block);
               return 0;
             });
  table.hidden("__accsh_alloca", [](Call& call, std::int64_t bytes) {
    return call.thread->locals.allocate(static_cast<std::uint64_t>(bytes), alignof(std::max_align_t),
                                        call.site);
  });
  table.define("void* memalign(size_t align, size_t bytes) { return aligned_alloc(align, bytes); }");
  table.define("void* valloc(size_t bytes) { return aligned_alloc(4096, bytes); }");
  table.borrow_pointers("posix_memalign");
}

void add_sorting(Table& table) {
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
      R"(void qsort(void* array, size_t count, size_t size, int (*compare)(const void*, const void*)) {
    char spare[count * size + 1];
    __merge_sort(array, count, size, spare, compare);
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

std::optional<std::string> environment_value(State& state, const std::string& name) {
  const std::scoped_lock lock(state.mutex);
  if (const auto own = state.environment.find(name); own != state.environment.end()) return own->second;
  const char* value = state.options.allow_environment ? std::getenv(name.c_str()) : nullptr;
  if (value == nullptr) return std::nullopt;
  return value;
}

int set_environment(const Call& call, Pointer name, std::optional<std::string> value) {
  const std::string key = copy_of_string(call, name);
  if (key.empty() || key.find('=') != std::string::npos) return failure(call, EINVAL);
  State& state = state_of(call);
  const std::scoped_lock lock(state.mutex);
  state.environment[key] = std::move(value);
  return 0;
}

void add_environment(Table& table) {
  table.host("char* getenv(const char*);", [](Call& call, Pointer name) {
    const auto value = environment_value(state_of(call), copy_of_string(call, name));
    return value ? state_of(call).intern(*value) : null_pointer;
  });
  table.host("int setenv(const char*, const char*, int);",
             [](Call& call, Pointer name, Pointer value, int overwrite) {
               if (overwrite == 0 && environment_value(state_of(call), copy_of_string(call, name))) return 0;
               return set_environment(call, name, copy_of_string(call, value));
             });
  table.host("int unsetenv(const char*);",
             [](Call& call, Pointer name) { return set_environment(call, name, {}); });
  table.host("int system(const char*);", [](Call& call, Pointer command) {
    State& state = state_of(call);
    if (is_null(command)) return static_cast<int>(state.options.allow_processes);
    if (!state.options.allow_processes) return failure(call, EPERM);
    state.progress.hide();
    state.streams.flush_all();
    // NOLINTNEXTLINE(bugprone-command-processor): the script asks for just that, and the host allows it.
    return with_errno(call, std::system(copy_of_string(call, command).c_str()));
  });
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
    const std::scoped_lock lock(state.mutex);
    state.exit_handlers.push_back({function.address, call.site});
    return 0;
  });
  table.host("void exit(int);", [](Call& /*call*/, int status) { throw runtime::ScriptExit{status}; });
  table.host("void _Exit(int);", [](Call& call, int status) {
    State& state = state_of(call);
    const std::scoped_lock lock(state.mutex);
    state.exit_handlers.clear();
    throw runtime::ScriptExit{status};
  });
  table.define("void _exit(int status) { _Exit(status); }");
  table.builtin(fatal, "void abort(void);", [](Call& call) {
    throw Fault(Kind::assertion, call.site->where, "the program called 'abort'");
  });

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

// The numbers are the system's own.
// clang-format off
#define SPELLED(number) #number
#define CODE(name) "#define " #name " " EXPANDED(name) "\n"
#define EXPANDED(number) SPELLED(number)
constexpr std::string_view errno_lines = "#define errno (*__errno_location())\n"
    CODE(EPERM) CODE(ENOENT) CODE(ESRCH) CODE(EINTR) CODE(EIO) CODE(ENXIO) CODE(E2BIG) CODE(ENOEXEC) CODE(EBADF)
    CODE(ECHILD) CODE(EAGAIN) CODE(ENOMEM) CODE(EACCES) CODE(EFAULT) CODE(EBUSY) CODE(EEXIST) CODE(EXDEV)
    CODE(ENODEV) CODE(ENOTDIR) CODE(EISDIR) CODE(EINVAL) CODE(ENFILE) CODE(EMFILE) CODE(ENOTTY) CODE(EFBIG)
    CODE(ENOSPC) CODE(ESPIPE) CODE(EROFS) CODE(EMLINK) CODE(EPIPE) CODE(EDOM) CODE(ERANGE) CODE(EDEADLK)
    CODE(ENAMETOOLONG) CODE(ENOSYS) CODE(ENOTEMPTY) CODE(ELOOP) CODE(EWOULDBLOCK) CODE(EOVERFLOW) CODE(EILSEQ)
    CODE(ENOTSUP) CODE(ETIMEDOUT);
// clang-format on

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
  table.header("errno.h", errno_lines);
  table.host("int* __errno_location(void);", [](Call& call) { return errno_cell(call); });
  add_memory(table);
  add_sorting(table);
  add_environment(table);
  add_host_functions(table);
  add_ending(table);
}

}  // namespace accsh::stdlib
