// <sys/mman.h>.
#include "stdlib/mapped_memory.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include "stdlib/paths.hpp"
#include "stdlib/table.hpp"

namespace accsh::stdlib {
namespace {

constexpr std::uint64_t mapped_page = 4096;

Pointer map_failure(const Call& call, int code) {
  set_errno(call, code);
  return {reinterpret_cast<runtime::Address>(MAP_FAILED), &runtime::no_bounds};
}

/// The pages can always be written: the bounds checks enforce what the script has asked for.
bool lay_over(runtime::Address start, std::uint64_t bytes, int flags, int descriptor = -1,
              std::int64_t offset = 0) {
  return bytes == 0 || ::mmap(reinterpret_cast<void*>(start), bytes, PROT_READ | PROT_WRITE,
                              flags | MAP_FIXED | MAP_NORESERVE, descriptor, offset) != MAP_FAILED;
}

void uncover(runtime::Address start, std::uint64_t bytes) {
  lay_over(start, bytes, MAP_PRIVATE | MAP_ANONYMOUS);
}

/// The whole pages that a file of `bytes` has from `offset` on.
std::uint64_t pages_after(std::int64_t offset, std::int64_t bytes) {
  return bytes <= offset ? 0 : runtime::align_up(static_cast<std::uint64_t>(bytes - offset), mapped_page);
}

}  // namespace

Pointer MappedMemory::map(const Call& call, std::uint64_t bytes, int protection, int flags, int descriptor,
                          std::int64_t offset) {
  if ((flags & (MAP_FIXED | MAP_FIXED_NOREPLACE | MAP_32BIT)) != 0 || (protection & PROT_EXEC) != 0 ||
      (protection & (PROT_READ | PROT_WRITE)) == 0) {
    throw Fault(
        Kind::unsupported, call.site->where,
        "'mmap' gives only data that can be read, at an address of its own choice; MAP_FIXED, PROT_EXEC and "
        "PROT_NONE are not supported");
  }
  if (bytes == 0 || (flags & (MAP_SHARED | MAP_PRIVATE)) == 0 || offset < 0 || offset % mapped_page != 0)
    return map_failure(call, EINVAL);

  const bool has_file = (flags & MAP_ANONYMOUS) == 0, is_writable = (protection & PROT_WRITE) != 0;
  const int own = has_file ? permitted(call, descriptor) : -1;
  Region region{.bytes = runtime::align_up(bytes, mapped_page), .offset = offset};
  if (has_file && ::fstat(own, &region.file) != 0) return map_failure(call, errno);
  if (has_file && !S_ISREG(region.file.st_mode)) return map_failure(call, ENODEV);

  runtime::Memory& memory = call.thread->memory();
  runtime::Allocation* block = region.block = memory.allocate_pages(bytes, call.site);
  if (block == nullptr) return map_failure(call, ENOMEM);
  block->origin = runtime::Origin::library;
  if (has_file) {
    const std::uint64_t covered = std::min(region.bytes, pages_after(offset, region.file.st_size));
    const bool writes_file = (flags & MAP_SHARED) != 0 && is_writable;
    if (!lay_over(block->base, covered, writes_file ? MAP_SHARED : MAP_PRIVATE, own, offset)) {
      const int code = errno;
      uncover(block->base, covered);
      memory.release(*block);
      return map_failure(call, code);
    }
    block->set_bounds(block->base, std::min(bytes, covered));
  }
  if (memory.monitor != nullptr) memory.monitor->written(block->pointer(), block->size, *call.site);
  if (!is_writable) block->writable_size = 0;

  const std::scoped_lock lock(mutex_);
  regions_[block->base] = region;
  return block->pointer();
}

int MappedMemory::unmap(const Call& call, Pointer start, std::uint64_t bytes) {
  if (start.address % mapped_page != 0 || bytes == 0) return failure(call, EINVAL);
  const std::scoped_lock lock(mutex_);
  const auto after = regions_.upper_bound(start.address);
  const auto found = after == regions_.begin() ? regions_.end() : std::prev(after);
  if (found == regions_.end() || start.address - found->first >= found->second.bytes) {
    throw Fault(Kind::bad_free, call.site->where,
                "'munmap' was given {:#x}, where nothing is mapped; pass what mmap returned, once",
                start.address);
  }
  Region& region = found->second;
  const std::uint64_t kept = start.address - found->first;
  if (runtime::align_up(bytes, mapped_page) != region.bytes - kept) {
    throw Fault(Kind::unsupported, call.site->where,
                "'munmap' takes a whole mapping or its end, which here is {} bytes, and was given {}",
                region.bytes - kept, bytes);
  }
  shorten(region, kept);
  region.bytes = kept;
  if (kept != 0) return 0;
  call.thread->memory().release(*region.block, call.site);
  regions_.erase(found);
  return 0;
}

void MappedMemory::shorten(Region& region, std::uint64_t bytes) {
  runtime::Allocation& block = *region.block;
  runtime::unwatch(block);  // What a device has written must reach the file.
  if (bytes >= region.bytes) return;
  block.set_bounds(block.base, std::min(block.size, bytes));
  if (region.file.st_mode != 0) uncover(block.base + bytes, region.bytes - bytes);
}

void MappedMemory::before_truncation(const char* path) {
  if (struct stat file{}; ::stat(path, &file) == 0) cut_to_file(file, 0);
}

void MappedMemory::before_truncation(int descriptor, std::int64_t bytes) {
  if (struct stat file{}; bytes >= 0 && ::fstat(descriptor, &file) == 0) cut_to_file(file, bytes);
}

void MappedMemory::cut_to_file(const struct stat& file, std::int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  for (auto& [start, region] : regions_) {
    if (region.file.st_ino == file.st_ino && region.file.st_dev == file.st_dev)
      shorten(region, pages_after(region.offset, bytes));
  }
}

void add_mapped_memory(Table& table) {
  table.header("sys/mman.h", R"(
#define PROT_NONE 0
#define PROT_READ 1
#define PROT_WRITE 2
#define PROT_EXEC 4
#define MAP_FILE 0
#define MAP_SHARED 1
#define MAP_PRIVATE 2
#define MAP_FIXED 0x10
#define MAP_ANONYMOUS 0x20
#define MAP_ANON 0x20
#define MAP_NORESERVE 0x4000
#define MAP_POPULATE 0x8000
#define MAP_HUGETLB 0x40000
#define MAP_FAILED ((void*)-1)
#define MS_ASYNC 1
#define MS_INVALIDATE 2
#define MS_SYNC 4
#define MADV_NORMAL 0
#define MADV_RANDOM 1
#define MADV_SEQUENTIAL 2
#define MADV_WILLNEED 3
#define MADV_HUGEPAGE 14
#define MADV_NOHUGEPAGE 15
#define POSIX_MADV_NORMAL 0
#define POSIX_MADV_RANDOM 1
#define POSIX_MADV_SEQUENTIAL 2
#define POSIX_MADV_WILLNEED 3
#define POSIX_MADV_DONTNEED 4
)");
  table.yield("sys/mman.h", LibraryText::Yields::to_named_folders);
  table.host("void* mmap(void*, size_t, int, int, int, off_t);",
             [](Call& call, Pointer /*hint*/, std::size_t bytes, int protection, int flags, int descriptor,
                long offset) {
               return state_of(call).mapped_memory.map(call, bytes, protection, flags, descriptor, offset);
             });
  table.host("int munmap(void*, size_t);", [](Call& call, Pointer start, std::size_t bytes) {
    return state_of(call).mapped_memory.unmap(call, start, bytes);
  });
  table.host("int msync(void*, size_t, int);", [](Call& call, Pointer start, std::size_t bytes, int flags) {
    return with_errno(call, ::msync(const_cast<char*>(readable(call, start, bytes)), bytes, flags));
  });
  // Advice that changes what memory holds, as MADV_DONTNEED does, is not taken.
  table.define(R"(int madvise(void* start, size_t bytes, int advice) {
    if ((advice >= MADV_NORMAL && advice <= MADV_WILLNEED) || advice == MADV_HUGEPAGE || advice == MADV_NOHUGEPAGE) return 0;
    errno = EINVAL;
    return -1;
  })");
  table.define(R"(int posix_madvise(void* start, size_t bytes, int advice) {
    return advice >= POSIX_MADV_NORMAL && advice <= POSIX_MADV_DONTNEED ? 0 : EINVAL;
  })");
}

}  // namespace accsh::stdlib
