#include "runtime/runtime.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include "runtime/alarm.hpp"
#include "runtime/faults.hpp"
#include "runtime/offload.hpp"

namespace accsh::runtime {

Runtime::Runtime(RuntimeOptions options)
    : options_(std::move(options)),
      alarm_(std::make_unique<Alarm>(options_.limits.time)),
      offload_(std::make_unique<Offload>(*this)) {
  memory_.set_limit(Side::host, options_.limits.memory);
  memory_.set_limit(Side::device, options_.limits.device_memory);
  if (options_.limits.time.count() != 0) note_threads();
}

Runtime::~Runtime() {
  alarm_->raise(Alarm::Cause::interrupt);  // A device waits for its kernels as it ends.
  // Both still use the memory as they end.
  offload_.reset();
  library.reset();
}

void Runtime::change_device(DeviceChoice device) {
  memory_.watches.end_all();
  const auto begin_anew = [this](DeviceChoice choice) {
    offload_.reset();
    options_.device = choice;
    offload_ = std::make_unique<Offload>(*this);
  };
  const DeviceChoice before = options_.device;
  begin_anew(device);
  try {
    offload_->resolve();
  } catch (const Fault&) {
    begin_anew(before);
    throw;
  }
}

void Runtime::warn_of_refused_threads(std::size_t started, std::size_t wanted, Location where) const {
  if (!options_.warn) return;
  options_.warn(
      {Severity::warning, Kind::limit, where,
       fmt::format("the system grants only {} of {} threads; ask for fewer, or raise 'ulimit -u' and "
                   "'ulimit -v'",
                   started, wanted)});
}

std::size_t Runtime::write_output(std::string_view text) {
  memory_.watches.end_shared();
  const std::scoped_lock lock(output_mutex_);
  options_.output(text);
  return text.size();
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

void Runtime::end_global(std::uint32_t index) {
  Allocation* object = allocation_of(std::exchange(global(index), null_pointer));
  if (object == nullptr || object->origin != Origin::global) return;
  offload_->forget(*object);
  memory_.release(*object);
}

bool Runtime::SiteOrder::operator()(const Site& a, const Site& b) const {
  const auto key = [](const Site& site) {
    return std::tie(site.where.file, site.where.line, site.where.column, site.where.expansion, site.name);
  };
  return key(a) < key(b);
}

void Runtime::keep_sites(const std::function<bool(std::uint32_t file)>& is_needed) {
  std::erase_if(sites_, [&](const Site& site) { return site.where && !is_needed(site.where.file); });
}

const Site* Runtime::site(Location where, std::string name) {
  const std::scoped_lock lock(tables_mutex_);
  return &*sites_.insert({where, std::move(name)}).first;
}

}  // namespace accsh::runtime
