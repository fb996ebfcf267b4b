#include "support/build_id.hpp"

#include <link.h>

#include <algorithm>
#include <cstdint>
#include <span>

namespace accsh {
namespace {

/// Empty if the segment has no such note.
std::string build_id_in(const dl_phdr_info& object, const ElfW(Phdr) & segment) {
  const std::uint64_t start = object.dlpi_addr + segment.p_vaddr;
  const std::uint64_t align = segment.p_align == 8 ? 8 : 4;
  const auto aligned = [&](std::uint64_t address) { return (address + align - 1) / align * align; };
  for (std::uint64_t at = start; at + sizeof(ElfW(Nhdr)) <= start + segment.p_memsz;) {
    const auto& note = *reinterpret_cast<const ElfW(Nhdr)*>(at);
    const std::uint64_t content = aligned(at + sizeof note + note.n_namesz);
    if (note.n_type == NT_GNU_BUILD_ID) return {reinterpret_cast<const char*>(content), note.n_descsz};
    at = aligned(content + note.n_descsz);
  }
  return {};
}

}  // namespace

std::string own_build_id() {
  const auto visit = [](dl_phdr_info* object, std::size_t /*size*/, void* answer) {
    const std::span segments(object->dlpi_phdr, object->dlpi_phnum);
    const auto holds_this = [&](const ElfW(Phdr) & segment) {
      const auto here = reinterpret_cast<std::uint64_t>(&own_build_id);
      return segment.p_type == PT_LOAD && here - (object->dlpi_addr + segment.p_vaddr) < segment.p_memsz;
    };
    if (std::ranges::none_of(segments, holds_this)) return 0;
    auto& id = *static_cast<std::string*>(answer);
    for (const ElfW(Phdr) & segment : segments) {
      if (segment.p_type == PT_NOTE && id.empty()) id = build_id_in(*object, segment);
    }
    return 1;
  };
  std::string id;
  dl_iterate_phdr(visit, &id);
  return id;
}

}  // namespace accsh
