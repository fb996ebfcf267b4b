#include "runtime/offload.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdlib>
#include <utility>

#include "runtime/alarm.hpp"
#include "runtime/gpu/gpu_device.hpp"
#include "runtime/host_device.hpp"

namespace accsh::runtime {
namespace {

/// A GPU starts every gang of a grid, if only to end it at once, so an interrupt would wait for them all.
constexpr std::uint64_t most_interruptible_gangs = 1 << 22;

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  std::string text = value != nullptr ? value : "";
  std::erase(text, ' ');
  for (char& letter : text) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return text;
}

DeviceChoice choice_from_environment() {
  const std::string type = environment("ACC_DEVICE_TYPE");
  if (type.empty() || type == "default" || type == "auto") return DeviceChoice::automatic;
  if (type == "nvidia" || type == "gpu" || type == "not_host") return DeviceChoice::gpu;
  if (type == "host" || type == "multicore" || type == "cpu") return DeviceChoice::cpu;
  if (type == "interp") return DeviceChoice::interp;
  throw Fault(Kind::no_device, {}, "ACC_DEVICE_TYPE is '{}'; set it to nvidia, host, multicore or interp",
              type);
}

int number_from_environment() {
  const std::string text = environment("ACC_DEVICE_NUM");
  int number = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number);
  if (!text.empty() && (error != std::errc() || stop != end || number < 0)) {
    throw Fault(Kind::no_device, {}, "ACC_DEVICE_NUM is '{}'; set it to a device's number, from 0", text);
  }
  return number;
}

std::uint64_t switches_of(const KernelInfo& kernel, std::span<const Value> arguments) {
  std::uint64_t bits = 0;
  for (std::size_t index = 0; index < kernel.switches.size(); ++index) {
    if (arguments[kernel.switches[index]].integer != 0) bits |= 1ULL << index;
  }
  return bits;
}

bool has_distinct_pointers(const KernelInfo& kernel, std::span<const Value> arguments) {
  for (std::size_t later = 0; later < arguments.size(); ++later) {
    if (kernel.arguments[later] != Scalar::ptr || arguments[later].pointer.bounds == &no_bounds) continue;
    for (std::size_t earlier = 0; earlier < later; ++earlier) {
      const bool is_pointer = kernel.arguments[earlier] == Scalar::ptr;
      if (is_pointer && arguments[earlier].pointer.bounds == arguments[later].pointer.bounds) return false;
    }
  }
  return true;
}

}  // namespace

std::int64_t Unit::record_event(Queue queue) {
  device->record_time((last_event + 1) % Device::most_timers, queue);
  return ++last_event;
}

double Unit::elapsed_ms(std::int64_t start, std::int64_t stop, const Site& site) const {
  for (const std::int64_t event : {start, stop}) {
    if (event > 0 && event <= last_event && std::cmp_less(last_event - event, Device::most_timers)) continue;
    throw Fault(Kind::device, site.where,
                "'{}' was given {}, which is not one of this device's latest {} events; pass what "
                "accsh_event_record returned",
                site.name, event, Device::most_timers);
  }
  return device->elapsed_ms(start % Device::most_timers, stop % Device::most_timers);
}

Offload::Offload(Runtime& runtime) : runtime_(runtime) {}

Offload::~Offload() {
  starting_ = {};
  runtime_.memory().on_recycle(nullptr);
}

DeviceChoice Offload::choice() {
  const DeviceChoice option = runtime_.options().device;
  return option != DeviceChoice::automatic ? option : choice_from_environment();
}

DeviceChoice Offload::resolve() {
  const std::scoped_lock lock(mutex_);
  if (resolved_) return *resolved_;
  DeviceChoice device = choice();
  if (device == DeviceChoice::automatic || device == DeviceChoice::gpu) {
    const std::string missing = find_gpus();
    if (!missing.empty() && device == DeviceChoice::gpu) {
      throw Fault(Kind::no_device, {}, "there is no GPU to run on: {}; --device cpu needs none", missing);
    }
    device = missing.empty() ? DeviceChoice::gpu : DeviceChoice::cpu;
  }
  if (device == DeviceChoice::gpu) {
    first_number_ = number_ = number_from_environment();
    check_number(number_, {});
    runtime_.memory().on_recycle([this](const Allocation& block) { pins_.unpin(block.base); });
  } else {
    units_.resize(1);
  }
  resolved_ = device;
  return device;
}

void Offload::start_early() {
  const DeviceChoice wanted = choice();
  if (starting_.valid() || (wanted != DeviceChoice::automatic && wanted != DeviceChoice::gpu)) return;
  // What goes wrong here stays in the future, and comes again for the first region.
  starting_ = std::async(std::launch::async | std::launch::deferred, [this] {
    std::unique_lock lock(mutex_);
    const bool has_gpu = resolve() == DeviceChoice::gpu;
    const int number = number_;
    lock.unlock();
    return has_gpu ? std::make_unique<gpu::Card>(driver_, number) : nullptr;
  });
}

/// Gives what is missing, or nothing if there is a GPU.
std::string Offload::find_gpus() {
  if (runtime_.options().cuda != nullptr) {
    driver_ = *runtime_.options().cuda;
  } else if (std::string missing = load_cuda_driver(driver_); !missing.empty()) {
    return missing;
  }
  int count = 0;
  cuda::Result result = driver_.init(0);
  if (result == cuda::success) result = driver_.device_count(&count);
  if (result != cuda::success) return "the NVIDIA driver did not start: " + cuda_error_text(driver_, result);
  if (count == 0) return "the NVIDIA driver finds no device";
  units_.resize(count);
  return {};
}

void Offload::check_number(int number, Location where) {
  if (number >= 0 && static_cast<std::size_t>(number) < units_.size()) return;
  throw Fault(where ? Kind::device : Kind::no_device, where,
              "there is no device number {}; choose one from 0 to {}", number, units_.size() - 1);
}

Unit& Offload::open(int number) {
  const DeviceChoice kind = resolve();
  if (kind == DeviceChoice::cpu) return host();
  std::unique_ptr<Unit>& unit = units_[number];
  if (unit != nullptr) return *unit;
  std::unique_ptr<Device> device;
  if (kind == DeviceChoice::gpu) {
    device = open_gpu(runtime_, driver_, pins_, number);
  } else {
    device = std::make_unique<HostDevice>(runtime_, Processor::interpreter, Side::device);
  }
  unit = std::make_unique<Unit>(runtime_.memory(), std::move(device));
  return *unit;
}

Unit& Offload::current() {
  if (prefers_host) return host();
  resolve();
  return open(number_);
}

/// It is the `cpu` device too, so there is one pool of threads.
Unit& Offload::host() {
  if (host_ == nullptr) {
    const Processor processor = choice() == DeviceChoice::interp ? Processor::interpreter : Processor::cpu;
    host_ = std::make_unique<Unit>(runtime_.memory(),
                                   std::make_unique<HostDevice>(runtime_, processor, Side::host));
  }
  return *host_;
}

template <typename Visit>
void Offload::for_each_open_unit(const Visit& visit) {
  const std::scoped_lock lock(mutex_);
  for (const auto& unit : units_) {
    if (unit != nullptr) visit(*unit);
  }
  if (host_ != nullptr) visit(*host_);
}

void Offload::finish() {
  for_each_open_unit([](Unit& unit) { unit.device->wait_all(); });
}

void Offload::forget_code() {
  for_each_open_unit([](Unit& unit) {
    unit.device->forget_code();
    unit.code.clear();
  });
}

void Offload::forget(Allocation& allocation) {
  const Allocation record = allocation;  // A block's own record ends with the block.
  for_each_open_unit([&](Unit& unit) {
    if (record.side == Side::host) {
      unit.data.forget(allocation);
    } else if (unit.device->find(record.base) == &allocation) {
      unit.device->release(allocation);
    }
  });
}

void Offload::for_each_site(const std::function<void(const Site*&)>& visit) {
  for_each_open_unit([&](Unit& unit) { unit.data.for_each_site(visit); });
}

std::vector<PresentData> Offload::present_data() {
  std::vector<PresentData> all;
  for_each_open_unit([&](Unit& unit) { unit.data.list(all); });
  return all;
}

bool Offload::is_device_address(Address address) {
  bool is_found = false;
  for_each_open_unit([&](Unit& unit) {
    is_found |= !unit.device->shares_memory() && unit.device->find(address) != nullptr;
  });
  return is_found;
}

void Offload::begin(Thread& thread, bool is_on, Queue queue) {
  const std::scoped_lock lock(mutex_);
  auto region = std::make_unique<Region>();
  region->is_on = is_on && !prefers_host;
  region->unit = region->is_on ? &current() : &host();
  region->queue = queue;
  // On the host it runs at once, and still must come after the work that its queue has.
  if (!region->is_on && queue != queue_sync) wait(queue_sync, queue);
  thread.regions.push_back(std::move(region));
}

void Offload::end(Thread& thread) {
  const std::scoped_lock lock(mutex_);
  const std::unique_ptr<Region> region = std::move(thread.regions.back());
  thread.regions.pop_back();
  region->unit->data.close(*region, true);
  if (region->queue != queue_sync || !region->unit->device->leave_running()) return;
  thread.is_ahead = true;
  // Another thread of its team could tell.
  if (thread.seat.team != nullptr) thread.catch_up();
}

void Offload::abandon(Thread& thread) noexcept {
  const std::scoped_lock lock(mutex_);
  const std::unique_ptr<Region> region = std::move(thread.regions.back());
  thread.regions.pop_back();
  try {
    region->unit->data.close(*region, false);
    region->unit->device->wait_all();
  } catch (...) {
    return;  // The fault that ended the run is the one to report.
  }
}

void Offload::wait_for_regions(Thread& thread) {
  thread.is_ahead = false;
  thread.has_late_fault = true;
  for_each_open_unit([](Unit& unit) { unit.device->wait(queue_sync); });
  thread.has_late_fault = false;
}

LockedUnit Offload::region_unit(Thread& thread) {
  return {std::unique_lock(mutex_), *thread.regions.back()->unit};
}

void Offload::launch(Thread& thread, const KernelInfo& kernel, const LaunchRequest& request,
                     std::span<const Value> arguments) {
  runtime_.alarm().check(kernel.site.where);
  std::unique_lock lock(mutex_);
  const Region& region = *thread.regions.back();
  Device& device = *region.unit->device;
  KernelVariant variant = choose_variant(kernel, request, device.processor());
  variant.on_device = region.is_on;
  variant.switches = switches_of(kernel, arguments);
  variant.has_distinct_pointers = has_distinct_pointers(kernel, arguments);

  const KernelCode& code = code_for(*region.unit, kernel, variant);
  Launch launch{kernel, variant, code, {1, 1, 1}, arguments, region.queue};
  GridLimits limits{.resident_gangs = device.resident_gangs(kernel, variant, code)};
  for (const ScratchRequest& scratch : code.scratch) limits.scratch_per_gang += launch.scratch_bytes(scratch);
  if (runtime_.options().limits.is_interruptible) limits.most_gangs = most_interruptible_gangs;
  launch.grid = choose_grid(kernel, request, variant, limits);

  // Gangs on the host's cores may call the library, and that may come here.
  if (device.processor() != Processor::gpu) {
    thread.catch_up();
    lock.unlock();
  }
  device.launch(thread, launch);
}

const KernelCode& Offload::code_for(Unit& unit, const KernelInfo& kernel, const KernelVariant& variant) {
  const std::pair key(&kernel, variant);
  if (const auto known = unit.code.find(key); known != unit.code.end()) return known->second;
  const int architecture = variant.processor == Processor::gpu ? unit.device->properties().architecture : 0;
  return unit.code.emplace(key, runtime_.kernels->compile(kernel, variant, architecture)).first->second;
}

bool Offload::are_apart(std::vector<Footprint> footprints) {
  const std::scoped_lock lock(mutex_);
  for (Footprint& footprint : footprints) {
    Pointer& pointer = footprint.pointer;
    const Allocation* allocation = allocation_of(pointer);
    const auto device =
        allocation == nullptr || allocation->side == Side::device ? open_unit() : std::nullopt;
    if (!device) continue;
    // A device pointer: its block gives it bounds, but only the host's copy of a table can be read.
    DataManager& data = (*device)->data;
    pointer = footprint.rows < 0 ? data.translate(pointer, pointer) : data.host_pointer(pointer.address);
  }
  return overlap_tests_.are_apart(runtime_.memory(), footprints);
}

LockedUnit Offload::unit() {
  std::unique_lock lock(mutex_);
  Unit& unit = current();
  return {std::move(lock), unit};
}

LockedUnit Offload::unit(int number, const Site& site) {
  std::unique_lock lock(mutex_);
  resolve();
  check_number(number, site.where);
  Unit& unit = open(number);
  return {std::move(lock), unit};
}

LockedUnit Offload::host_unit() {
  std::unique_lock lock(mutex_);
  Unit& unit = host();
  return {std::move(lock), unit};
}

std::optional<LockedUnit> Offload::open_unit() {
  std::unique_lock lock(mutex_);
  if (!resolved_ || units_[number_] == nullptr) return std::nullopt;
  return LockedUnit(std::move(lock), *units_[number_]);
}

void Offload::wait(Queue later, Queue earlier) {
  if (const auto unit = open_unit()) (*unit)->device->order(later, earlier);
}

void Offload::wait_all(Queue later) {
  if (const auto unit = open_unit()) (*unit)->device->order_after_all(later);
}

Queue Offload::queue(std::int64_t argument, const Site& site) const {
  if (argument == queue_noval || argument == queue_default) return default_queue;
  if (argument >= 0 || argument == queue_sync) return argument;
  throw Fault(Kind::device, site.where,
              "{} is not a queue; use a number from 0, acc_async_noval or acc_async_sync", argument);
}

int Offload::device_count() {
  resolve();
  return static_cast<int>(units_.size());
}

int Offload::device_number() {
  resolve();
  return number_;
}

void Offload::select_device(int number, const Site& site) {
  const std::scoped_lock lock(mutex_);
  resolve();
  if (number >= 0) check_number(number, site.where);
  number_ = number < 0 ? first_number_ : number;
}

}  // namespace accsh::runtime
