// The POSIX that numerical programs use: file descriptors, and facts about the machine.
#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <climits>

#include "stdlib/allocation.hpp"
#include "stdlib/checked.hpp"
#include "stdlib/paths.hpp"
#include "stdlib/state.hpp"
#include "stdlib/stream_use.hpp"

namespace accsh::stdlib {
namespace {

bool is_standard(int descriptor) { return descriptor >= STDIN_FILENO && descriptor <= STDERR_FILENO; }

int open_descriptor(const Call& call, Pointer path, int flags, mode_t mode) {
  const int descriptor = on_path(call, path, [&](const char* name) {
    if ((flags & O_TRUNC) != 0) state_of(call).mapped_memory.before_truncation(name);
    return ::open(name, flags, mode);
  });
  if (descriptor >= 0) state_of(call).streams.add_descriptor(descriptor);
  return descriptor;
}

int describe_path(const Call& call, Pointer path, Pointer to, int (*describe)(const char*, struct stat*)) {
  struct stat facts{};
  const int result = on_path(call, path, [&](const char* name) { return describe(name, &facts); });
  if (result == 0) store(call, to, facts);
  return result;
}

void add_posix_types(Table& table) {
  table.header("sys/types.h", "#include <stddef.h>\n");
  for (const char* type : {
           "typedef long ssize_t;",
           "typedef long off_t;",
           "typedef int pid_t;",
           "typedef unsigned mode_t;",
           "typedef unsigned uid_t;",
           "typedef unsigned gid_t;",
           "typedef unsigned id_t;",
           "typedef unsigned long dev_t;",
           "typedef unsigned long ino_t;",
           "typedef unsigned long nlink_t;",
           "typedef long blksize_t;",
           "typedef long blkcnt_t;",
           "typedef long off64_t;",
           "typedef int key_t;",
           "typedef char* caddr_t;",
           "typedef unsigned uint;",
           "typedef unsigned long ulong;",
           "typedef unsigned short ushort;",
           "typedef unsigned char u_char;",
           "typedef unsigned short u_short;",
           "typedef unsigned u_int;",
           "typedef unsigned long u_long;",
           "typedef uint8_t u_int8_t;",
           "typedef uint16_t u_int16_t;",
           "typedef uint32_t u_int32_t;",
           "typedef uint64_t u_int64_t;",
       }) {
    table.define(type);
  }
  table.strict_header("sys/param.h", R"(
#include <limits.h>
#define MIN(a, b) (((a) < (b)) ? (a) : (b))
#define MAX(a, b) (((a) > (b)) ? (a) : (b))
)");
}

void add_descriptors(Table& table) {
  table.header("fcntl.h", R"(
#include <sys/stat.h>
#define O_RDONLY 0
#define O_WRONLY 01
#define O_RDWR 02
#define O_CREAT 0100
#define O_EXCL 0200
#define O_TRUNC 01000
#define O_APPEND 02000
#define O_NONBLOCK 04000
#define O_SYNC 04010000
#define O_CLOEXEC 02000000
)");
  table.host("int open(const char*, int, ...);", [](Call& call, Pointer path, int flags) {
    const bool has_mode = call.count > 2 && is_integer(call.types[2]);
    return open_descriptor(call, path, flags,
                           has_mode ? static_cast<mode_t>(call.arguments[2].integer) : 0644);
  });
  table.define(
      "int creat(const char* path, mode_t mode) { return open(path, O_CREAT | O_WRONLY | O_TRUNC, mode); }");
  table.host("int close(int);", [](Call& call, int descriptor) {
    if (is_standard(descriptor)) return 0;  // They are the host's too, and stay open.
    return with_errno(call, ::close(state_of(call).streams.remove_descriptor(descriptor) ? descriptor : -1));
  });
  table.host("ssize_t read(int, void*, size_t);",
             [](Call& call, int descriptor, Pointer to, std::size_t bytes) -> long {
               char* place = writable(call, to, bytes);
               if (descriptor == STDIN_FILENO && !state_of(call).options.allow_files) return 0;
               return with_errno(call, ::read(permitted(call, descriptor), place, bytes));
             });
  table.host("ssize_t write(int, const void*, size_t);",
             [](Call& call, int descriptor, Pointer from, std::size_t bytes) -> long {
               const std::string_view text(readable(call, from, bytes), bytes);
               if (descriptor == STDOUT_FILENO) return write_text(call, standard_output, text);
               if (descriptor == STDERR_FILENO) return write_text(call, standard_error, text);
               return with_errno(call, ::write(permitted(call, descriptor), text.data(), bytes));
             });
  table.host("off_t lseek(int, off_t, int);", [](Call& call, int descriptor, long offset, int origin) {
    return with_errno(call, ::lseek(permitted(call, descriptor), offset, origin));
  });
  table.host("ssize_t pread(int, void*, size_t, off_t);", [](Call& call, int descriptor, Pointer to,
                                                             std::size_t bytes, long offset) {
    return with_errno(call, ::pread(permitted(call, descriptor), writable(call, to, bytes), bytes, offset));
  });
  table.host("ssize_t pwrite(int, const void*, size_t, off_t);",
             [](Call& call, int descriptor, Pointer from, std::size_t bytes, long offset) {
               return with_errno(
                   call, ::pwrite(permitted(call, descriptor), readable(call, from, bytes), bytes, offset));
             });
  table.host("int ftruncate(int, off_t);", [](Call& call, int descriptor, long bytes) {
    const int own = permitted(call, descriptor);
    state_of(call).mapped_memory.before_truncation(own, bytes);
    return with_errno(call, ::ftruncate(own, bytes));
  });
  table.host("int mkstemp(char*);", [](Call& call, Pointer pattern) {
    return on_path(call, pattern, [&](std::string name) {
      writable(call, pattern, name.size());
      const int descriptor = ::mkstemp(name.data());
      if (descriptor < 0) return descriptor;
      state_of(call).streams.add_descriptor(descriptor);
      store_string(call, pattern, name);
      return descriptor;
    });
  });
  table.host("int fsync(int);", [](Call& call, int descriptor) {
    return with_errno(call, ::fsync(permitted(call, descriptor)));
  });
  table.host("int isatty(int);",
             [](Call& call, int descriptor) { return ::isatty(permitted(call, descriptor)); });
}

void add_paths(Table& table) {
  table.header("sys/stat.h", R"(
#define S_IFMT 0170000
#define S_IFDIR 0040000
#define S_IFREG 0100000
#define S_IFLNK 0120000
#define S_ISLNK(mode) (((mode) & S_IFMT) == S_IFLNK)
#define S_ISDIR(mode) (((mode) & S_IFMT) == S_IFDIR)
#define S_ISREG(mode) (((mode) & S_IFMT) == S_IFREG)
#define S_IRWXU 0700
#define S_IRUSR 0400
#define S_IWUSR 0200
#define S_IXUSR 0100
#define S_IRWXG 070
#define S_IRGRP 040
#define S_IWGRP 020
#define S_IXGRP 010
#define S_IRWXO 07
#define S_IROTH 04
#define S_IWOTH 02
#define S_IXOTH 01
#define st_atime st_atim.tv_sec
#define st_mtime st_mtim.tv_sec
#define st_ctime st_ctim.tv_sec
)");
  table.text("struct stat", R"(struct stat {
    unsigned long st_dev, st_ino, st_nlink;
    unsigned st_mode, st_uid, st_gid;
    unsigned long st_rdev;
    long st_size, st_blksize, st_blocks;
    struct timespec st_atim, st_mtim, st_ctim;
    long __unused[3];
  };)");
  table.host("int stat(const char*, struct stat*);",
             [](Call& call, Pointer path, Pointer to) { return describe_path(call, path, to, ::stat); });
  table.host("int lstat(const char*, struct stat*);",
             [](Call& call, Pointer path, Pointer to) { return describe_path(call, path, to, ::lstat); });
  table.host("char* realpath(const char*, char*);", [](Call& call, Pointer path, Pointer to) {
    std::array<char, PATH_MAX> real{};
    if (on_path(call, path,
                [&](const char* name) { return ::realpath(name, real.data()) != nullptr ? 0 : -1; }) != 0)
      return null_pointer;
    if (is_null(to)) return duplicate(call, real.data());
    store_string(call, to, real.data());
    return to;
  });
  table.define(R"(char* getcwd(char* to, size_t size) {
    char* path = realpath(".", NULL);
    if (!path || (!to && (size == 0 || strlen(path) < size))) return path;
    int fits = strlen(path) < size;
    if (fits) strcpy(to, path); else errno = ERANGE;
    free(path);
    return fits ? to : NULL;
  })");
  table.host("int fstat(int, struct stat*);", [](Call& call, int descriptor, Pointer to) {
    struct stat facts{};
    const int result = with_errno(call, ::fstat(permitted(call, descriptor), &facts));
    if (result == 0) store(call, to, facts);
    return result;
  });
  table.host("int mkdir(const char*, mode_t);", [](Call& call, Pointer path, unsigned mode) {
    return on_path(call, path, [&](const char* name) { return ::mkdir(name, mode); });
  });
  table.host("int access(const char*, int);", [](Call& call, Pointer path, int mode) {
    return on_path(call, path, [&](const char* name) { return ::access(name, mode); });
  });
  table.host("int unlink(const char*);",
             [](Call& call, Pointer path) { return on_path(call, path, ::unlink); });
  table.host("int rmdir(const char*);",
             [](Call& call, Pointer path) { return on_path(call, path, ::rmdir); });
}

void add_machine(Table& table) {
  table.host("long sysconf(int);", [](Call& call, int name) { return with_errno(call, ::sysconf(name)); });
  table.host("int getloadavg(double*, int);", [](Call& call, Pointer to, int count) {
    std::array<double, 3> loads{};
    count =
        state_of(call).options.allow_environment ? ::getloadavg(loads.data(), std::clamp(count, 0, 3)) : -1;
    for (int k = 0; k < count; ++k) store(call, to + k * sizeof(double), loads.at(k));
    return count;
  });
  table.define("int getpagesize(void) { return sysconf(_SC_PAGESIZE); }");
  table.host("pid_t getpid(void);", [](Call& /*call*/) { return ::getpid(); });
  table.host("int gethostname(char*, size_t);", [](Call& call, Pointer to, std::size_t size) {
    std::array<char, 256> name{"localhost"};
    if (state_of(call).options.allow_environment) ::gethostname(name.data(), name.size() - 1);
    if (std::strlen(name.data()) >= size) return failure(call, ENAMETOOLONG);
    store_string(call, to, name.data());
    return 0;
  });

  table.header("sched.h", "#include <time.h>\n");
  table.host("int sched_yield(void);", [](Call& /*call*/) { return ::sched_yield(); });
  table.host("int sched_getcpu(void);", [](Call& /*call*/) { return ::sched_getcpu(); });

  table.header("libgen.h", "");
  table.define(R"(char* dirname(char* path) {
    if (!path) return ".";
    char* end = path + strlen(path);
    while (end > path + 1 && end[-1] == '/') end--;
    while (end > path && end[-1] != '/') end--;
    while (end > path + 1 && end[-1] == '/') end--;
    if (end == path) return ".";
    *end = 0;
    return path;
  })");
  table.define(R"(char* basename(const char* path) {
    if (!path || !*path) return ".";
    char* end = (char*)path + strlen(path);
    while (end > path + 1 && end[-1] == '/') *--end = 0;
    char* slash = strrchr(path, '/');
    if (slash && !slash[1]) return slash;
    return slash ? slash + 1 : (char*)path;
  })");
}

}  // namespace

void add_posix(Table& table) {
  table.header("unistd.h", R"(
#include <stddef.h>
#define _POSIX_VERSION 200809L
#define _POSIX_TIMERS 200809L
#define _POSIX_THREADS 200809L
#define _POSIX_BARRIERS 200809L
#define _POSIX_MAPPED_FILES 200809L
#define _POSIX_MONOTONIC_CLOCK 0
#define STDIN_FILENO 0
#define STDOUT_FILENO 1
#define STDERR_FILENO 2
#define F_OK 0
#define X_OK 1
#define W_OK 2
#define R_OK 4
#define _SC_CLK_TCK 2
#define _SC_OPEN_MAX 4
#define _SC_PAGESIZE 30
#define _SC_PAGE_SIZE 30
#define _SC_NPROCESSORS_CONF 83
#define _SC_NPROCESSORS_ONLN 84
#define _SC_PHYS_PAGES 85
#define _SC_AVPHYS_PAGES 86
#define _SC_LEVEL1_DCACHE_SIZE 188
#define _SC_LEVEL1_DCACHE_LINESIZE 190
#define _SC_LEVEL2_CACHE_SIZE 191
#define _SC_LEVEL3_CACHE_SIZE 194
)");
  // The system's other headers need its own.
  table.strict_header("features.h", R"(
#define __GLIBC__ 2
#define __GLIBC_MINOR__ 36
#define __GLIBC_PREREQ(major, minor) ((major) * 1000 + (minor) <= __GLIBC__ * 1000 + __GLIBC_MINOR__)
#define __GNUC_PREREQ(major, minor) ((major) * 1000 + (minor) <= __GNUC__ * 1000 + __GNUC_MINOR__)
)");
  table.yield("features.h", LibraryText::Yields::to_all);
  table.strict_header("accelmath.h", "#include <math.h>\n");
  table.yield("accelmath.h", LibraryText::Yields::to_named_folders);
  add_posix_types(table);
  add_descriptors(table);
  add_paths(table);
  add_machine(table);
}

}  // namespace accsh::stdlib
