#include "runtime/gpu/modules.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>

#include "runtime/memory.hpp"

namespace accsh::runtime::gpu {
namespace {

// What every multiprocessor since Maxwell has.
constexpr std::uint64_t registers_per_multiprocessor = 65536;

/// All stacks together take at most a sixteenth of the GPU's memory, unless the user says otherwise.
std::uint64_t choose_stack_budget(const Card& card, std::uint64_t total_bytes) {
  constexpr std::uint64_t kib = 1024, least = 4 * kib, most_kib = 256;
  const char* variable = std::getenv("ACCSH_GPU_STACK");
  const std::string_view text = variable != nullptr ? variable : "";
  if (text.empty())
    return std::clamp(total_bytes / 16 / card.resident_threads() / kib * kib, least, usual_stack_budget);
  std::uint64_t number = 0;
  if (std::from_chars(text.begin(), text.end(), number).ptr == text.end() && number >= 1 &&
      number <= most_kib)
    return number * kib;
  throw Fault(Kind::usage, {}, "ACCSH_GPU_STACK is '{}'; set it to a number of KiB from 1 to {}", text,
              most_kib);
}

}  // namespace

Modules::Modules(Card& card, Pool& pool, std::uint64_t total_bytes)
    : card_(card), pool_(pool), stack_budget_(choose_stack_budget(card, total_bytes)) {}

const Module& Modules::load(const KernelCode& code, const KernelVariant& variant) {
  if (latest_ != nullptr && latest_->first == &code) return latest_->second;
  if (const auto known = loaded_.find(&code); known != loaded_.end()) return (latest_ = &*known)->second;
  const Current current(card_);
  Module module{.handle = compile(code), .first_site = SiteId{numbered_.size()} << 32};
  try {
    prepare(module, code, std::uint64_t{variant.workers} * variant.lanes);
  } catch (const Fault&) {
    card_.driver.unload_module(module.handle);
    throw;
  }
  numbered_.push_back(&code);
  return loaded_.emplace(&code, module).first->second;
}

void Modules::preload(const KernelCode& code) {
  const Current current(card_);
  cuda::Module module = nullptr;
  if (card_.driver.load_module(&module, code.image.c_str(), 0, nullptr, nullptr) != cuda::success) return;
  const std::scoped_lock lock(mutex_);
  preloaded_.emplace(code.image, module);
}

cuda::Module Modules::compile(const KernelCode& code) {
  {
    const std::scoped_lock lock(mutex_);
    if (const auto ready = preloaded_.extract(code.image)) return ready.mapped();
  }
  std::array<char, 2048> log{};
  std::array options{cuda::jit_error_log, cuda::jit_error_log_size};
  cuda::Module module = nullptr;
  const cuda::Result result = pool_.with_room([&] {
    // The driver writes the length of the log over its size.
    std::array<void*, 2> values{log.data(), reinterpret_cast<void*>(log.size() - 1)};
    return card_.driver.load_module(&module, code.image.c_str(), options.size(), options.data(),
                                    values.data());
  });
  if (result == cuda::success) return module;
  Fault fault(result == cuda::out_of_memory ? Kind::out_of_memory : Kind::device, card_.where,
              "the driver could not load this region's kernel: {}", cuda_error_text(card_.driver, result));
  if (log[0] != '\0') fault.diagnostic.note({}, "{}", log.data());
  throw std::move(fault);
}

void Modules::prepare(Module& module, const KernelCode& code, std::uint64_t threads) const {
  const CudaDriver& driver = card_.driver;
  // The driver may put off loading the code until this.
  card_.check(
      pool_.with_room([&] { return driver.find_function(&module.entry, module.handle, code.entry.c_str()); }),
      "find a kernel");
  int most_threads = 0;
  card_.check(driver.function_attribute(&most_threads, cuda::function_most_threads, module.entry),
              "describe a kernel");
  if (threads > static_cast<std::uint64_t>(most_threads)) {
    throw Fault(Kind::limit, card_.where,
                "this region asks for {} threads in a gang, but the GPU can run only {} of its kernel; lower "
                "num_workers or vector_length",
                threads, most_threads);
  }
  int frame = 0;
  card_.check(driver.function_attribute(&frame, cuda::function_local_bytes, module.entry),
              "describe a kernel");
  module.stack_bytes = static_cast<std::uint64_t>(frame);
  if (code.stack_bytes != 0) module.stack_bytes += code.stack_bytes + stack_budget_ - usual_stack_budget;

  // Threads come in warps of 32, and registers in eights.
  const std::uint64_t warp_threads = align_up(threads, 32);
  std::uint64_t blocks =
      std::min<std::uint64_t>(card_.attribute(cuda::blocks_per_multiprocessor),
                              card_.attribute(cuda::threads_per_multiprocessor) / warp_threads);
  int registers = 0;
  if (driver.function_attribute(&registers, cuda::function_registers, module.entry) == cuda::success &&
      registers > 0) {
    blocks = std::min(blocks, registers_per_multiprocessor / (align_up(registers, 8) * warp_threads));
  }
  module.resident_gangs = std::max<std::uint64_t>(blocks, 1) * card_.attribute(cuda::multiprocessor_count);
}

/// The driver would make room for a frame of fixed size at the launch, where it is too late to help it.
void Modules::reserve_stack(const Module& module) {
  if (stacks_.covers(module.stack_bytes)) return;
  const cuda::Result result = pool_.with_room([&] { return stacks_.claim(module.stack_bytes); });
  if (result != cuda::out_of_memory) return card_.check(result, "give each thread its stack");
  throw Fault(Kind::out_of_memory, card_.where,
              "the GPU has no room for this region's stacks, {} bytes for each of the {} threads that it can "
              "hold; map less data, or do without recursion and large local arrays",
              module.stack_bytes, card_.resident_threads());
}

void Modules::unload() {
  const Current current(card_);
  for (const auto& [code, module] : loaded_) card_.driver.unload_module(module.handle);
  const std::scoped_lock lock(mutex_);
  for (const auto& [image, module] : std::exchange(preloaded_, {})) card_.driver.unload_module(module);
  release_stacks();
  loaded_.clear();
  latest_ = nullptr;
  numbered_.clear();
}

const DeviceSite* Modules::site(SiteId id) const {
  const std::uint64_t kernel = kernel_of(id), index = site_index_of(id);
  if (kernel >= numbered_.size() || index >= numbered_[kernel]->sites.size()) return nullptr;
  return &numbered_[kernel]->sites[index];
}

}  // namespace accsh::runtime::gpu
