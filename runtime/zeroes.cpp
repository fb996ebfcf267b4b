#include "runtime/zeroes.hpp"

#include <sys/mman.h>

#include <new>

namespace accsh::runtime {

Zeroes::Zeroes(std::size_t bytes)
    : start_(mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)),
      bytes_(bytes) {
  if (start_ == MAP_FAILED) throw std::bad_alloc();
}

Zeroes::~Zeroes() { munmap(start_, bytes_); }

}  // namespace accsh::runtime
