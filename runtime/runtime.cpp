#include "runtime/runtime.hpp"

#include <algorithm>
#include <cstdio>

#include "runtime/faults.hpp"
#include "runtime/offload.hpp"

namespace accsh::runtime {

Runtime::Runtime(RuntimeOptions options)
    : options_(std::move(options)), offload_(std::make_unique<Offload>(*this)) {}

Runtime::~Runtime() {
  // Both still use the memory as they end.
  offload_.reset();
  library.reset();
}

void Runtime::write_output(std::string_view text) {
  if (!options_.output) {
    std::fwrite(text.data(), 1, text.size(), stdout);
    return;
  }
  const std::scoped_lock lock(output_mutex_);
  options_.output(text);
}

Pointer& Runtime::global(std::uint32_t index) {
  const std::scoped_lock lock(tables_mutex_);
  if (index >= globals_.size()) globals_.resize(index + std::size_t{1}, null_pointer);
  return globals_[index];
}

Pointer Runtime::define_global(std::uint32_t index, std::uint64_t size, std::uint64_t align,
                               const Site* variable, std::span<const std::byte> image, bool is_read_only) {
  Allocation* object = memory_.allocate(size, align, Origin::global, variable);
  if (object == nullptr) fail_object_size(variable, size);
  std::copy_n(image.begin(), std::min<std::uint64_t>(image.size(), size), object->data());
  if (is_read_only) object->writable_size = 0;

  Pointer& cell = global(index);
  Allocation* previous = allocation_of(cell);
  if (previous != nullptr && previous->origin == Origin::global) memory_.release(*previous);
  cell = object->pointer();
  return cell;
}

const Site* Runtime::site(Location where, std::string name) {
  const std::scoped_lock lock(tables_mutex_);
  return &sites_.emplace_back(Site{where, std::move(name)});
}

}  // namespace accsh::runtime
