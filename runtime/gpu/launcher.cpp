#include "runtime/gpu/launcher.hpp"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstring>
#include <utility>

#include "runtime/faults.hpp"
#include "runtime/gpu/recorded_calls.hpp"
#include "runtime/runtime.hpp"

namespace accsh::runtime::gpu {
namespace {

constexpr std::uint64_t first_ticket = 256;
constexpr std::uint64_t ticket_spacing = 16;
constexpr std::uint64_t desk_bytes = 4096;
constexpr std::uint64_t calls_capacity = 64ULL << 20;

/// Kernels that take turns may each have small data of their own, and so a table of their own.
constexpr std::size_t most_tables = 4;

bool is_ticket(const ScratchRequest& request) { return request.owner == ScratchRequest::Owner::ticket; }

}  // namespace

Launcher::Launcher(Runtime& runtime, Card& card, Streams& streams, Pool& pool, Blocks& blocks, Mover& mover,
                   Modules& modules)
    : runtime_(runtime),
      card_(card),
      streams_(streams),
      pool_(pool),
      blocks_(blocks),
      mover_(mover),
      modules_(modules) {}

Launcher::~Launcher() {
  const Current current(card_);
  if (faults_ != nullptr) card_.driver.free_host(faults_);
}

void Launcher::launch(const Launch& launch) {
  const KernelCode& code = launch.code;
  const Module& module = modules_.load(code, launch.variant);
  modules_.reserve_stack(module);

  // All that may use the setup stream comes before the kernel's stream is entered.
  Desk& desk = open_desk(streams_.of(launch.queue).number);
  parameters_.assign({desk.context, module.first_site});
  for (std::size_t index = 0; index < launch.arguments.size(); ++index) {
    encode(code.arguments[index], launch.arguments[index], parameters_);
  }
  add_scratch(launch, desk);
  const std::uint64_t parameter_bytes = parameters_.size() * sizeof(std::uint64_t);
  const Extent spilled = parameter_bytes > most_parameter_bytes ? pool_.require(parameter_bytes) : Extent{};

  Context wanted = desk.copy;
  if (code.records_calls && wanted.calls == 0) {
    if (desk.calls == 0) desk.calls = pool_.require(calls_capacity).address;
    wanted.calls = desk.calls;
    wanted.calls_capacity = calls_capacity;
    card_.check(card_.driver.fill(wanted.calls, 0, calls_capacity, streams_.setup().use()), "clear memory");
  }
  if (code.uses_heap && heap_ == 0) open_heap(launch.kernel.site);
  wanted.heap = heap_;
  wanted.stack_budget = modules_.stack_budget();
  wanted.ledger = ledger_;
  if (code.looks_up_pointers) {
    const Table& table = current_table();
    wanted.exact = table.extent.address;
    wanted.exact_mask = table.exact_count - 1;
    wanted.ranges = wanted.exact + table.exact_count * sizeof(TableEntry);
    wanted.range_count = table.range_count;
  }

  Stream& stream = streams_.enter(launch.queue);
  update_context(desk, wanted, stream);
  if (spilled.address != 0) mover_.upload(spilled.address, parameters_.data(), parameter_bytes, stream);
  desk.arguments.add(code, parameters_);
  if (spilled.address != 0) parameters_.assign({spilled.address});
  issue(launch, module, stream);
  if (spilled.address != 0) pool_.retire(spilled);
  if (code.records_calls) {
    desk.may_have_calls = true;
    desk.recorder = launch.kernel.site.where;
  }
}

std::uint64_t Launcher::read_ticket(Queue queue) {
  Stream& stream = streams_.enter(queue);
  std::uint64_t value = 0;
  card_.check(
      card_.driver.download(&value, desks_[stream.number].context + first_ticket, sizeof value, stream.use()),
      "read a kernel's count");
  card_.check(card_.driver.wait_stream(stream.handle), "read a kernel's count");
  return value;
}

bool Launcher::release_scratch() {
  bool had_any = false;
  for (Desk& desk : desks_) {
    if (desk.scratch == nullptr) continue;
    blocks_.release(*std::exchange(desk.scratch, nullptr));
    had_any = true;
  }
  return had_any;
}

Launcher::Desk& Launcher::open_desk(std::size_t number) {
  Desk& desk = desks_[number];
  if (is_in_order(desk)) return desk;
  if (desk.context != 0) streams_.settle_all();
  if (faults_ == nullptr) {
    void* records = nullptr;
    card_.check(card_.driver.allocate_host(&records, Streams::count * sizeof(FaultRecord), cuda::host_mapped),
                "get pinned host memory");
    faults_ = static_cast<FaultRecord*>(records);
    std::fill_n(faults_, Streams::count, FaultRecord{});
  }
  if (desk.context == 0) desk.context = pool_.require(desk_bytes).address;
  desk.may_have_calls = false;
  desk.copy.calls = 0;
  faults_[number] = {};
  desk.copy.fault_record = reinterpret_cast<Address>(&faults_[number]);
  if (runtime_.options().limits.is_interruptible) {
    if (!alarm_) alarm_.emplace(card_, runtime_.alarm());
    desk.copy.alarm = alarm_->address();
  }
  std::array<std::byte, desk_bytes> image{};
  std::memcpy(image.data(), &desk.copy, sizeof desk.copy);
  mover_.upload(desk.context, image.data(), image.size(), streams_.setup());
  desk.failures = card_.failures();
  return desk;
}

void Launcher::add_scratch(const Launch& launch, Desk& desk) {
  std::uint64_t total = 0;
  for (const ScratchRequest& request : launch.code.scratch) {
    if (!is_ticket(request) && !request.is_in_list())
      total += align_up(launch.scratch_bytes(request) + 1, margin);
  }
  // It is a block like any other, since a kernel may store a pointer to its private data and load it again.
  if (total != 0 && (desk.scratch == nullptr || desk.scratch->size < total)) {
    if (desk.scratch != nullptr) blocks_.release(*std::exchange(desk.scratch, nullptr));
    BlockRequest request{total};
    if (!blocks_.allocate({&request, 1}, false, nullptr)) {
      throw Fault(Kind::out_of_memory, launch.kernel.site.where,
                  "the GPU has no room for the {} bytes of this region's private data; use fewer gangs",
                  total);
    }
    desk.scratch = request.block;
  }

  Address ticket = desk.context + first_ticket;
  Address next = total != 0 ? desk.scratch->base : 0;
  Address listed = launch.list;
  for (const ScratchRequest& request : launch.code.scratch) {
    const std::uint64_t bytes = launch.scratch_bytes(request);
    Address& place = is_ticket(request) ? ticket : request.is_in_list() ? listed : next;
    parameters_.insert(parameters_.end(), {place, place, bytes});
    place += &place == &next ? align_up(bytes + 1, margin) : align_up(bytes, ticket_spacing);
  }
  if (ticket > desk.context + desk_bytes) {
    throw Fault(Kind::limit, launch.kernel.site.where, "this region has too many reductions; split it");
  }
}

void Launcher::open_heap(const Site& site) {
  if (ledger_ == 0) ledger_ = pool_.require(heap::ledger_bytes).address;
  card_.check(card_.driver.fill(ledger_, 0, heap::ledger_bytes, streams_.setup().use()), "clear memory");
  BlockRequest request{heap::bytes};
  if (!blocks_.allocate({&request, 1}, false, nullptr)) {
    throw Fault(Kind::out_of_memory, site.where,
                "the GPU has no room for the {} MiB heap that 'malloc' in this region needs; map less data",
                heap::bytes >> 20);
  }
  heap_ = request.block->base;
}

const Launcher::Table& Launcher::current_table() {
  const auto known = std::ranges::find(tables_, blocks_.digest(), &Table::digest);
  if (known != tables_.end()) {
    std::rotate(known, known + 1, tables_.end());
    return tables_.back();
  }
  if (tables_.size() == most_tables) {
    pool_.retire(tables_.front().extent);
    tables_.erase(tables_.begin());
  }
  const PointerTable table = blocks_.table();
  const std::uint64_t digest = blocks_.digest();
  const std::uint64_t bytes = table.entries.size() * sizeof(TableEntry);
  const Extent extent = pool_.require(bytes);
  mover_.upload(extent.address, table.entries.data(), bytes, streams_.setup());
  return tables_.emplace_back(
      Table{digest, extent, table.exact_count, table.entries.size() - table.exact_count});
}

void Launcher::update_context(Desk& desk, const Context& wanted, Stream& stream) {
  if (std::memcmp(&desk.copy, &wanted, sizeof wanted) == 0) return;
  // The members before and after these are the kernels' to change.
  constexpr std::size_t first = offsetof(Context, exact), end = offsetof(Context, calls_used);
  mover_.upload(desk.context + first, reinterpret_cast<const std::byte*>(&wanted) + first, end - first,
                stream);
  desk.copy = wanted;
}

void Launcher::issue(const Launch& launch, const Module& module, Stream& stream) {
  const KernelCall call{module.entry, launch.grid, launch.variant.lanes, launch.variant.workers,
                        static_cast<std::uint32_t>(parameters_.size())};
  const std::optional<Timing> timing = streams_.begin_activity(stream, launch.activity("gpu"));
  if (stream.batch != nullptr) {
    stream.is_busy = true;
    stream.batch->add(call, parameters_, std::ranges::any_of(launch.code.scratch, is_ticket), stream.handle);
  } else {
    call.launch(card_, parameters_.data(), stream.use());
  }
  streams_.end_activity(stream, timing);
}

bool Launcher::has_faulted(const Stream& stream) const {
  return faults_ != nullptr && std::atomic_ref(faults_[stream.number].is_set).load() != 0;
}

void Launcher::collect(Stream& stream) {
  Desk& desk = desks_[stream.number];
  if (is_in_order(desk)) collect_results(desk, stream);
  desk.arguments.clear();
}

void Launcher::collect_results(Desk& desk, Stream& stream) {
  bool has_stopped = false;
  try {
    if (std::exchange(desk.may_have_calls, false)) collect_calls(desk, stream);
  } catch (...) {
    streams_.keep_failure(std::current_exception());
    has_stopped = true;
  }
  const bool is_faulty = has_faulted(stream);
  if (!is_faulty && !has_stopped) return;

  // Threads that ended early have left the tickets in any state.
  const CudaDriver& driver = card_.driver;
  card_.check(driver.fill(desk.context, 0, sizeof(Context::fault_claim), stream.handle), "clear memory");
  card_.check(driver.fill(desk.context + first_ticket, 0, desk_bytes - first_ticket, stream.handle),
              "clear memory");
  card_.check(driver.wait_stream(stream.handle), "clear memory");
  if (!is_faulty) return;
  const FaultRecord record = std::exchange(faults_[stream.number], {});
  try {
    raise(record);
  } catch (Fault& fault) {
    if (modules_.site(record.site) != nullptr)
      add_kernel_details(fault.diagnostic, modules_.code_of(record.site), record, desk.arguments);
    streams_.keep_failure(std::current_exception());
  }
}

void Launcher::collect_calls(Desk& desk, Stream& stream) {
  const CudaDriver& driver = card_.driver;
  const auto take = [&](void* to, Address from, std::uint64_t bytes) {
    card_.check(driver.download(to, from, bytes, stream.handle), "give a kernel's output back");
    card_.check(driver.fill(from, 0, bytes, stream.handle), "clear memory");
    card_.check(driver.wait_stream(stream.handle), "give a kernel's output back");
  };
  std::uint64_t used = 0;
  take(&used, desk.context + offsetof(Context, calls_used), sizeof used);
  if (used == 0) return;
  std::vector<std::uint64_t> records(std::min(used, calls_capacity) / sizeof(std::uint64_t));
  take(records.data(), desk.copy.calls, records.size() * sizeof(std::uint64_t));

  Thread thread(runtime_);
  const Watches::DeviceCall in_device(runtime_.memory().watches);
  SiteId latest = 0;
  try {
    replay_calls(thread, records, [&](SiteId id) { return modules_.site(latest = id); });
  } catch (Fault& fault) {
    add_kernel_details(fault.diagnostic, modules_.code_of(latest), {.site = latest}, desk.arguments);
    throw;
  }
  if (used > calls_capacity) {
    throw Fault(
        Kind::limit, desk.recorder,
        "kernels printed more than the {} MiB that a queue holds between two waits; print less in them",
        calls_capacity >> 20);
  }
}

void Launcher::raise(const FaultRecord& record) const {
  const DeviceSite* found = modules_.site(record.site);
  if (found == nullptr)
    throw Fault(Kind::internal, card_.where, "a kernel reported a fault at no known place");
  const Site& site = *found->site;
  if (found->kind == Kind::interrupted) runtime_.alarm().fail(site.where);
  switch (found->what) {
    case DeviceSite::What::read:
    case DeviceSite::What::write: break;
    case DeviceSite::What::division: fail_division(site);
    case DeviceSite::What::stack_overflow: fail_gpu_stack(site, modules_.stack_budget());
    default: throw Fault(found->kind, site.where, "{}", site.name);
  }

  // The bounds may also be those of a thread's own variable, or of a part of the scratch.
  Allocation own;
  own.begin(record.base, record.size, record.base == freed_base ? Origin::heap : Origin::local, nullptr);
  own.is_live = record.base != freed_base && record.base != ended_local_base;
  const Allocation* block = blocks_.record_at(record.base, record.size);
  const bool is_block = block != nullptr && block->site != nullptr;
  const Bounds* bounds = record.base == 0 ? &no_bounds : is_block ? block : &own;
  const Pointer pointer{record.address, bounds};
  if (pointer.allows(record.bytes, false)) fail_misaligned(site, record.address, found->align);
  throw device_access_fault(runtime_.memory(), site, pointer, record.bytes,
                            found->what == DeviceSite::What::write);
}

}  // namespace accsh::runtime::gpu
