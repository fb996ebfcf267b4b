// What `mmap` has given. A mapping is one of the engine's own blocks with a file laid over its pages, so it
// is checked as fast as the heap, and its addresses stay mapped for a thread that races with `munmap`.
#pragma once

#include <sys/stat.h>

#include <map>
#include <mutex>

#include "runtime/allocation.hpp"

namespace accsh::stdlib {

class MappedMemory {
 public:
  /// Both are as the system's: they set the script's `errno` if they fail.
  runtime::Pointer map(const runtime::Call& call, std::uint64_t bytes, int protection, int flags,
                       int descriptor, std::int64_t offset);
  int unmap(const runtime::Call& call, runtime::Pointer start, std::uint64_t bytes);

  /// Takes from each mapping of a file the pages that it is about to lose, as to touch those ends the
  /// process.
  void before_truncation(const char* path);
  void before_truncation(int descriptor, std::int64_t bytes);

 private:
  struct Region {
    runtime::Allocation* block = nullptr;
    std::uint64_t bytes = 0;  ///< Whole pages, as many as were asked for.
    struct stat file{};       ///< Zeros if it has none.
    std::int64_t offset = 0;
  };

  void cut_to_file(const struct stat& file, std::int64_t bytes);
  static void shorten(Region& region, std::uint64_t bytes);

  std::mutex mutex_;
  std::map<runtime::Address, Region> regions_;
};

}  // namespace accsh::stdlib
