#include "runtime/offload.hpp"

#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdlib>
#include <utility>

#include "runtime/alarm.hpp"
#include "runtime/futures/thread_futures.hpp"
#include "runtime/gpu/gpu_device.hpp"
#include "runtime/holding_device.hpp"
#include "runtime/host_device.hpp"
#include "runtime/rank.hpp"

namespace accsh::runtime {
namespace {

/// A GPU starts every gang of a grid, if only to end it at once, so an interrupt would wait for them all.
constexpr std::uint64_t most_interruptible_gangs = 1 << 22;

/// So that a program for several GPUs can be tried without any.
constexpr std::size_t simulated_devices = 2;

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

/// The ranks of a node take its devices in turn.
int number_from_environment(std::size_t devices) {
  const std::string text = environment("ACC_DEVICE_NUM");
  if (text.empty()) return launched_rank().on_node % static_cast<int>(devices);
  int number = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number);
  if (error != std::errc() || stop != end || number < 0) {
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

std::uint64_t largest_array(const KernelInfo& kernel, std::span<const Value> arguments) {
  std::uint64_t bytes = 0;
  for (std::size_t index = 0; index < arguments.size(); ++index) {
    if (kernel.arguments[index] == Scalar::ptr)
      bytes = std::max(bytes, extent_of(*arguments[index].pointer.bounds));
  }
  return bytes;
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

/// No other thread may be running.
void drop_declarations(std::vector<Section>& declarations, const std::vector<Unit*>& units,
                       const std::function<bool(const Section&)>& is_outdated) {
  for (Unit* unit : units) {
    const auto seen = std::span(declarations).first(unit->declarations_seen);
    unit->declarations_seen -= static_cast<std::size_t>(std::ranges::count_if(seen, is_outdated));
  }
  std::erase_if(declarations, is_outdated);
}

}  // namespace

/// Launches that are held back need their code.
Unit::~Unit() { std::ignore = device->settle(); }

void Unit::wait(Queue later, std::optional<Queue> earlier) const {
  earlier ? device->order(later, *earlier) : device->order_after_all(later);
}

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
    std::optional<Absence> absence = find_gpus();
    if (!absence) runtime_.note_threads();
    if (!absence && device == DeviceChoice::automatic) absence = try_first_gpu();
    if (absence && device == DeviceChoice::gpu) {
      throw Fault(Kind::no_device, {}, "there is no GPU to run on: {}; --device cpu needs none",
                  absence->reason);
    }
    if (absence && absence->is_broken) unusable_gpu_ = absence->reason;
    device = absence ? DeviceChoice::cpu : DeviceChoice::gpu;
  }
  if (device == DeviceChoice::gpu) {
    runtime_.memory().on_recycle([this](const Allocation& block) { pins_.unpin(block.base); });
  } else {
    units_.resize(device == DeviceChoice::interp ? simulated_devices : 1);
  }
  // A number that is meant for a GPU must not keep a program from running without one.
  const int first = number_from_environment(units_.size());
  if (device == DeviceChoice::gpu) check_number(first, {});
  first_number_ = std::cmp_less(first, units_.size()) ? first : 0;
  resolved_ = device;
  return device;
}

bool Offload::expects_own_memory() {
  const DeviceChoice wanted = choice();
  if (wanted != DeviceChoice::automatic) return wanted != DeviceChoice::cpu;
  // The second is the driver's file under Windows' subsystem for Linux.
  static const bool has_driver = access("/dev/nvidiactl", F_OK) == 0 || access("/dev/dxg", F_OK) == 0;
  return has_driver || runtime_.options().cuda != nullptr;
}

void Offload::start_early() {
  const DeviceChoice wanted = choice();
  if (starting_.valid() || (wanted != DeviceChoice::automatic && wanted != DeviceChoice::gpu)) return;
  runtime_.note_threads();
  // What goes wrong here stays in the future, and comes again for the first region.
  starting_ = std::async(std::launch::async | std::launch::deferred, [this] {
    return resolve() == DeviceChoice::gpu ? std::make_unique<gpu::Card>(driver_, first_number_) : nullptr;
  });
}

std::optional<Offload::Absence> Offload::find_gpus() {
  if (runtime_.options().cuda != nullptr) {
    driver_ = *runtime_.options().cuda;
  } else if (std::string missing = load_cuda_driver(driver_); !missing.empty()) {
    return Absence{missing, driver_.init != nullptr};
  }
  int count = 0;
  cuda::Result result = driver_.init(0);
  if (result == cuda::success) result = driver_.device_count(&count);
  if (result != cuda::success) {
    return Absence{"the NVIDIA driver did not start: " + cuda_error_text(driver_, result),
                   result != cuda::no_device && result != cuda::stub_library};
  }
  if (count == 0) return Absence{"the NVIDIA driver finds no device"};
  units_.resize(count);
  return {};
}

/// A GPU that the user did not ask for must be of use.
std::optional<Offload::Absence> Offload::try_first_gpu() {
  const int number = number_from_environment(units_.size());
  check_number(number, {});
  try {
    auto card = std::make_unique<gpu::Card>(driver_, number);
    card->require_usable(number);
    first_card_ = std::move(card);
    return std::nullopt;
  } catch (const Fault& fault) {
    const std::string& message = fault.diagnostic.message;
    units_.clear();
    return Absence{message.substr(0, message.rfind("; --device")), true};
  }
}

void Offload::check_number(std::int64_t number, Location where) {
  if (number >= 0 && std::cmp_less(number, units_.size())) return;
  throw Fault(where ? Kind::device : Kind::no_device, where,
              "there is no device number {}; choose one from 0 to {}", number, units_.size() - 1);
}

Unit& Offload::open(int number) {
  const std::scoped_lock lock(mutex_);
  const DeviceChoice kind = resolve();
  if (!unusable_gpu_.empty() && runtime_.options().warn) {
    runtime_.options().warn(
        {.severity = Severity::warning,
         .kind = Kind::no_device,
         .message = fmt::format("regions run on the CPU, as {}; --device cpu does so without this warning",
                                std::exchange(unusable_gpu_, {}))});
  }
  if (kind == DeviceChoice::cpu) return host();
  std::unique_ptr<Unit>& unit = units_[number];
  if (unit != nullptr) return *unit;
  std::unique_ptr<Device> device;
  if (kind == DeviceChoice::gpu) {
    device = open_gpu(runtime_, driver_, pins_, number);
    if (runtime_.fuser != nullptr) device = holding_launches(runtime_, std::move(device));
  } else {
    device = std::make_unique<HostDevice>(runtime_, Processor::interpreter, Side::device, number);
  }
  unit = std::make_unique<Unit>(runtime_, compilers_, std::move(device));
  return *unit;
}

/// It is the `cpu` device too, so there is one pool of threads.
Unit& Offload::host() {
  const std::scoped_lock lock(mutex_);
  if (host_ == nullptr) {
    const Processor processor = choice() == DeviceChoice::interp ? Processor::interpreter : Processor::cpu;
    std::unique_ptr<Device> device = std::make_unique<HostDevice>(runtime_, processor, Side::host);
    if (runtime_.fuser != nullptr) device = holding_launches(runtime_, std::move(device));
    host_ = std::make_unique<Unit>(runtime_, compilers_, std::move(device));
  }
  return *host_;
}

std::vector<Unit*> Offload::open_units() {
  const std::scoped_lock lock(mutex_);
  std::vector<Unit*> units;
  for (const auto& unit : units_) {
    if (unit != nullptr) units.push_back(unit.get());
  }
  if (host_ != nullptr) units.push_back(host_.get());
  return units;
}

void Offload::for_each_open_unit(const std::function<void(Unit&)>& visit) {
  for (Unit* unit : open_units()) visit(*LockedUnit(*unit));
}

void Offload::finish() {
  // A fault on one device must not leave the others running.
  std::exception_ptr failure;
  for_each_open_unit([&](Unit& unit) {
    try {
      unit.device->wait_all();
    } catch (...) {
      if (!failure) failure = std::current_exception();
    }
  });
  if (failure) std::rethrow_exception(failure);
}

void Offload::forget_code() {
  for_each_open_unit([](Unit& unit) {
    unit.device->forget_code();
    unit.code.clear();
    unit.sizes.clear();
    unit.row_balance.clear();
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
  const std::scoped_lock lock(mutex_);
  drop_declarations(declarations_, open_units(),
                    [&](const Section& section) { return section.base.bounds == &allocation; });
}

void Offload::for_each_site(const std::function<void(const Site*&)>& visit) {
  for_each_open_unit([&](Unit& unit) { unit.data.for_each_site(visit); });
  for (Section& section : declarations_) visit(section.site);
}

std::vector<PresentData> Offload::present_data() {
  std::vector<PresentData> all;
  for_each_open_unit([&](Unit& unit) { unit.data.list(all); });
  return all;
}

bool Offload::is_device_address(Address address) {
  return std::ranges::any_of(open_units(), [&](Unit* unit) {
    const std::unique_lock lock(unit->mutex, std::try_to_lock);
    return lock && !unit->device->shares_memory() && unit->device->find(address) != nullptr;
  });
}

Unit& Offload::unit_for_region(const Thread& thread) {
  if (thread.selection.device >= 0) return *unit(thread);
  Unit* usual = usual_unit_.load(std::memory_order_acquire);
  if (usual == nullptr) usual_unit_ = usual = &*unit(thread);
  return *usual;
}

void Offload::begin(Thread& thread, bool is_on, Queue queue, bool has_only_kernels) {
  auto region = std::make_unique<Region>();
  region->is_on = is_on && !thread.selection.prefers_host;
  region->unit = region->is_on ? &unit_for_region(thread) : &host();
  region->is_in_team = thread.has_company();
  region->has_only_kernels = has_only_kernels;
  region->queue = queue;
  // On the host it runs at once, and still must come after the work that its queue has.
  if (!region->is_on && queue != queue_sync) wait(thread, queue_sync, queue);
  // A kernel's output and its fault come before those of a later one, on whichever device.
  if (region->is_on && thread.ahead_of != region->unit) thread.catch_up();
  // It is quicker to take a lock that the thread has already.
  if (has_only_kernels && !region->is_in_team && region->unit->device->processor() == Processor::gpu)
    region->reservation = std::unique_lock(region->unit->mutex);
  thread.regions.push_back(std::move(region));
}

void Offload::end(Thread& thread) {
  thread.futures().keep_promises(thread);
  const std::unique_ptr<Region> region = std::move(thread.regions.back());
  thread.regions.pop_back();
  Unit* unit = region->unit;
  {
    const std::scoped_lock lock(unit->mutex);
    region->reservation = {};
    unit->data.close(*region, true);
    if (region->queue != queue_sync || !unit->device->leave_running()) return;
  }
  if (thread.ahead_of != unit) thread.catch_up();
  thread.ahead_of = unit;
  // Another thread of its team could tell.
  if (thread.has_company()) thread.catch_up();
}

void Offload::abandon(Thread& thread) noexcept {
  const std::unique_ptr<Region> region = std::move(thread.regions.back());
  thread.regions.pop_back();
  try {
    const LockedUnit unit(*region->unit);
    unit->data.close(*region, false);
    unit->device->wait_all();
  } catch (...) {
    return;  // The fault that ended the run is the one to report.
  }
}

void Offload::wait_for_regions(Thread& thread) {
  thread.has_late_fault = true;
  LockedUnit(*std::exchange(thread.ahead_of, nullptr))->device->wait(queue_sync);
  thread.has_late_fault = false;
}

void Offload::wait_for_result(Thread& thread, const PendingResult& result) {
  const LockedUnit unit(*result.unit);
  thread.has_late_fault = true;
  unit->results.await(*unit->device, result.number);
  thread.has_late_fault = false;
}

LockedUnit Offload::region_unit(Thread& thread) { return LockedUnit(*thread.regions.back()->unit); }

LockedUnit Offload::reserve_region_unit(Thread& thread) {
  Region& region = *thread.regions.back();
  if (region.is_in_team && !region.reservation && !region.unit->device->shares_memory())
    region.reservation = std::unique_lock(region.unit->mutex);
  return region_unit(thread);
}

void Offload::launch(Thread& thread, const KernelInfo& kernel, LaunchRequest request,
                     std::span<const Value> arguments, std::uint64_t latest_result) {
  runtime_.alarm().check(kernel.site.where);
  Region& region = *thread.regions.back();
  std::unique_lock lock(region.unit->mutex);
  const bool is_mirrored = kernel.has_long_double && region.unit->device->processor() == Processor::gpu;
  Device& device = is_mirrored ? *host().device : *region.unit->device;
  request.multiprocessors = device.multiprocessors();
  request.largest_array = largest_array(kernel, arguments);
  request.has_guessed_trips = kernel.certainty_argument && arguments[*kernel.certainty_argument].integer == 0;
  request.has_tensor_cores = device.has_tensor_cores();
  if (const auto& product = kernel.product) {
    request.product_rows = arguments[product->rows_argument].integer;
    request.product_columns = arguments[product->columns_argument].integer;
    request.product_depth = arguments[product->depth_argument].integer;
  }
  if (device.processor() == Processor::gpu) {
    request = reshaped(kernel, request);
    gpu_launches_.store(gpu_launches() + 1, std::memory_order_relaxed);
  }
  KernelVariant variant = choose_variant(kernel, request, device.processor());
  variant.on_device = region.is_on;
  variant.is_mirrored = is_mirrored;
  variant.switches = switches_of(kernel, arguments);
  variant.has_distinct_pointers = has_distinct_pointers(kernel, arguments);
  if (const auto size_class = size_class_of(kernel, request);
      size_class && variant.processor == Processor::gpu)
    variant.known = region.unit->sizes.meet(kernel, *size_class, arguments);

  const auto prepare = [&](const KernelVariant& chosen) {
    return with_grid({kernel,
                      chosen,
                      region.unit->code.request(kernel, chosen).await(),
                      {1, 1, 1},
                      arguments,
                      region.queue},
                     request, device);
  };
  KernelCodes::Entry& entry = region.unit->code.request(kernel, variant);
  const Launch early{.kernel = kernel,
                     .variant = *entry.variant,
                     .code = entry.code,
                     .grid = {1, 1, 1},
                     .arguments = arguments,
                     .queue = region.queue,
                     .reads_results = latest_result != 0,
                     .follows_results = region.unit->results.note_launch(kernel, latest_result)};
  // The calls that have led to a fault are known only while they last.
  const bool is_suspect = !std::exchange(entry.was_launched, true) && entry.code.expects_fault &&
                          region.queue == queue_sync && device.processor() == Processor::gpu;
  const auto complete = [this, early, request, &entry, &device](std::span<const Value> values) {
    entry.await();
    Launch launch = early;
    launch.arguments = values;
    return with_grid(launch, request, device);
  };
  if (is_suspect) thread.catch_up();
  const bool is_late = entry.coming.valid() && !is_suspect && !early.needs_much_memory() &&
                       kernel.compared.empty() && variant.row_phase == RowPhase::none;
  Launch launch = is_late ? early : complete(arguments);
  launch.may_wait = std::exchange(thread.has_holding_permit, false) && device.shares_memory() &&
                    thread.is_alone() && !thread.has_company() && region.unit->data.captures().empty() &&
                    runtime_.options().limits.memory == 0;
  if (launch.may_wait) {
    is_holding_ = true;
  } else if (device.shares_memory()) {
    before_host_access(nullptr);
  }
  region.unit->data.before_launch(thread, launch);
  const bool is_compared = !kernel.compared.empty() && !is_mirrored && !region.is_in_team &&
                           device.processor() != Processor::interpreter &&
                           region.unit->data.captures().empty();
  Expectation expected;
  if (is_compared) expected = try_in_order(thread, device, request, launch);
  const auto compare = [&] {
    if (is_compared) compare_results(device, launch, std::move(expected));
  };
  if (launch.code.only_stores_results) DataManager::mark_results(region);
  if (variant.row_phase != RowPhase::none) {
    region.unit->row_balance.launch(thread, device, request, launch, prepare);
    return compare();
  }
  if (is_mirrored) return launch_mirrored(thread, *region.unit->device, launch, nullptr);
  if (is_late) return device.launch_later(thread, early, {[&entry] { return entry.is_ready(); }, complete});
  const auto trade_back = [](Captures* captures) { captures->trade_places(); };
  Captures& captures = region.unit->data.captures();
  const std::unique_ptr<Captures, decltype(trade_back)> traded(region.is_on && !captures.empty() ? &captures
                                                                                                 : nullptr);
  if (traded) captures.trade_places();
  // Gangs on the host's cores may call the library, and that may come here.
  if (device.processor() != Processor::gpu) {
    lock.unlock();
    thread.catch_up();
  }
  std::optional<Watches::Pause> pause;
  if (device.shares_memory()) pause.emplace(runtime_.memory().watches);
  device.launch(thread, launch);
  if (is_suspect) device.wait(queue_sync);
  compare();
}

Expectation Offload::try_in_order(Thread& thread, Device& device, LaunchRequest request,
                                  const Launch& launch) {
  const KernelInfo& kernel = launch.kernel;
  if (kernel.has_free_sizes || request.gangs == decltype(request.gangs){}) request.gangs = {1, 1, 1};
  KernelVariant variant = choose_variant(kernel, request, Processor::cpu);
  variant.on_device = launch.variant.on_device;
  variant.switches = launch.variant.switches;
  variant.is_mirrored = variant.is_brief = true;
  const KernelCode& code = thread.regions.back()->unit->code.request(kernel, variant).await();
  std::optional<Watches::Pause> pause;
  if (device.shares_memory()) pause.emplace(runtime_.memory().watches);
  Expectation expected;
  launch_mirrored(
      thread, device,
      {kernel, variant, code, choose_grid(kernel, request, variant, {}), launch.arguments, queue_sync},
      &expected);
  return expected;
}

void Offload::launch_mirrored(Thread& thread, Device& gpu, Launch launch, Expectation* of_trial) {
  thread.catch_up();
  gpu.wait_all();
  const std::scoped_lock lock(mirror_mutex_);
  const auto end = [this](const Mirror* /*mirror*/) { mirror_.reset(); };
  const std::unique_ptr<Mirror, decltype(end)> mirror(
      &mirror_.emplace(runtime_.memory(), gpu, launch.kernel.site), end);
  if (of_trial != nullptr) mirror->begin_trial();
  std::vector<Value> arguments(launch.arguments.begin(), launch.arguments.end());
  for (std::size_t index = 0; index < arguments.size(); ++index) {
    if (launch.kernel.arguments[index] == Scalar::ptr)
      arguments[index].pointer = mirror->to_host(arguments[index].pointer);
  }
  launch.arguments = arguments;
  host().device->launch(thread, launch);
  if (of_trial == nullptr) return mirror->write_back();
  *of_trial = mirror->end_trial();
}

Launch Offload::with_grid(Launch launch, const LaunchRequest& request, Device& device) const {
  const KernelInfo& kernel = launch.kernel;
  GridLimits limits{.resident_gangs = device.resident_gangs(kernel, launch.variant, launch.code)};
  for (const ScratchRequest& scratch : launch.code.scratch)
    limits.scratch_per_gang += launch.scratch_bytes(scratch);
  if (runtime_.options().limits.is_interruptible) limits.most_gangs = most_interruptible_gangs;
  if (limits.scratch_per_gang != 0)
    limits.most_gangs =
        std::clamp<std::uint64_t>(device.scratch_limit() / limits.scratch_per_gang, 1, limits.most_gangs);
  launch.grid = choose_grid(kernel, request, launch.variant, limits);
  const std::int64_t inner_trips = kernel.layout == KernelInfo::Layout::flat ? 1 : request.inner_trips;
  launch.iterations = static_cast<double>(std::max<std::int64_t>(request.outer_trips, 0)) *
                      static_cast<double>(std::max<std::int64_t>(inner_trips, 1));
  launch.has_own_grid =
      !launch.variant.one_gang && !kernel.has_free_sizes && request.gangs != decltype(request.gangs){};
  return launch;
}

bool Offload::are_apart(const Thread& thread, std::vector<Footprint> footprints) {
  for (Footprint& footprint : footprints) {
    Pointer& pointer = footprint.pointer;
    const Allocation* allocation = allocation_of(pointer);
    const auto device =
        allocation == nullptr || allocation->side == Side::device ? open_unit(thread) : std::nullopt;
    if (!device) continue;
    // A device pointer: its block gives it bounds, but only the host's copy of a table can be read.
    DataManager& data = (*device)->data;
    pointer = footprint.rows < 0 ? data.translate(pointer, pointer) : data.host_pointer(pointer.address);
  }
  const std::scoped_lock lock(mutex_);
  return overlap_tests_.are_apart(runtime_.memory(), footprints);
}

void Offload::declare(const Thread& thread, Section section) {
  {
    const std::scoped_lock lock(mutex_);
    // A script that is loaded again says the same again.
    drop_declarations(declarations_, open_units(), [&](const Section& earlier) {
      return earlier.base.address == section.base.address && earlier.dimensions == section.dimensions;
    });
    declarations_.push_back(std::move(section));
    usual_unit_ = nullptr;
  }
  std::ignore = unit(thread);
}

LockedUnit Offload::with_declarations(const Thread& thread, Unit& unit) {
  LockedUnit locked(unit);
  std::unique_lock lock(mutex_);
  const std::vector<Section> unseen(
      declarations_.begin() + static_cast<std::ptrdiff_t>(unit.declarations_seen), declarations_.end());
  unit.declarations_seen = declarations_.size();
  lock.unlock();
  for (const Section& section : unseen) {
    // The variable may have been defined anew since.
    const Allocation* allocation = allocation_of(section.base);
    if (allocation == nullptr || allocation->is_live) unit.data.enter(thread, section, queue_sync);
  }
  return locked;
}

LockedUnit Offload::unit(const Thread& thread) {
  return thread.selection.prefers_host ? host_unit() : with_declarations(thread, open(device_number(thread)));
}

LockedUnit Offload::unit(const Thread& thread, std::int64_t number, const Site& site) {
  resolve();
  check_number(number, site.where);
  return with_declarations(thread, open(static_cast<int>(number)));
}

LockedUnit Offload::host_unit() { return LockedUnit(host()); }

std::optional<LockedUnit> Offload::open_unit(const Thread& thread) {
  std::unique_lock lock(mutex_);
  Unit* unit = resolved_ ? units_[device_number(thread)].get() : nullptr;
  lock.unlock();
  return unit != nullptr ? std::optional(LockedUnit(*unit)) : std::nullopt;
}

void Offload::wait(const Thread& thread, Queue later, std::optional<Queue> earlier) {
  if (const auto unit = open_unit(thread)) (*unit)->wait(later, earlier);
}

void Offload::wait(const Thread& thread, Queue later, std::optional<Queue> earlier, std::int64_t number,
                   const Site& site) {
  unit(thread, number, site)->wait(number == device_number(thread) ? later : queue_sync, earlier);
}

Queue Offload::queue(const Thread& thread, std::int64_t argument, const Site& site) {
  if (argument == queue_noval || argument == queue_default) return thread.selection.default_queue;
  if (argument >= 0 || argument == queue_sync) return argument;
  throw Fault(Kind::device, site.where,
              "{} is not a queue; use a number from 0, acc_async_noval or acc_async_sync", argument);
}

int Offload::device_count() {
  resolve();
  return static_cast<int>(units_.size());
}

int Offload::device_number(const Thread& thread) {
  resolve();
  return thread.selection.device < 0 ? first_number_ : thread.selection.device;
}

void Offload::select_device(Thread& thread, std::int64_t number, const Site& site) {
  resolve();
  if (number >= 0) check_number(number, site.where);
  thread.selection.device = number < 0 ? -1 : static_cast<int>(number);
}

}  // namespace accsh::runtime
