#include "tests/simt/grid.hpp"

#include <fmt/core.h>
#include <sys/mman.h>

// The plain form of Boost's fibers, since a thread that exits leaves its stack without unwinding it.
#include <boost/context/detail/fcontext.hpp>
#include <chrono>
#include <cmath>
#include <cstring>
#include <numeric>
#include <vector>

namespace accsh::simt {
namespace {

namespace fiber = boost::context::detail;

constexpr unsigned warp_size = 32;
constexpr std::uint64_t stack_bytes = 1 << 20;
constexpr std::uint64_t global_space = 1;
constexpr std::uint64_t shared_space = 3;

struct Thread {
  enum class State : std::uint8_t { ready, at_barrier, at_warp_sync, at_shuffle, exited };

  unsigned number = 0;
  State state = State::ready;
  fiber::fcontext_t context = nullptr;  ///< Null until it starts.
  Range stack;

  std::uint32_t mask = 0;  ///< The lanes that it waits for.
  unsigned source = 0;     ///< The lane that it shuffles from.
  std::uint32_t offered = 0;
  std::uint32_t received = 0;
  std::array<double, 3> factors{};  ///< Of a matrix product: two on the left, and one on the right.
  std::array<double, 4> sums{};
};

class Block {
 public:
  Block(const Launch& launch, DeviceMemory& memory, std::mt19937_64& random)
      : launch_(launch),
        memory_(memory),
        random_(random),
        threads_(std::size_t{launch.lanes} * launch.workers),
        stacks_(map_pages(threads_.size() * stack_bytes)) {
    for (std::size_t i = threads_.size(); i-- > 0;) {
      free_stacks_.push_back({jit::number_of(stacks_) + i * stack_bytes, stack_bytes});
    }
  }
  ~Block() { munmap(stacks_, threads_.size() * stack_bytes); }
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;

  /// Gives what went wrong, or nothing.
  std::string run(std::array<unsigned, 3> place);

  // The rest is for the thread that is running.

  [[nodiscard]] const Launch& launch() const { return launch_; }
  [[nodiscard]] unsigned place(std::size_t dimension) const { return place_[dimension]; }
  [[nodiscard]] Thread& thread() const { return *current_; }

  [[nodiscard]] const Thread& in_warp(unsigned lane) const {
    return threads_[current_->number / warp_size * warp_size + lane];
  }

  void begin(fiber::fcontext_t scheduler) {
    scheduler_ = scheduler;
    launch_.kernel.run(launch_.parameters);
    pause(Thread::State::exited);
  }

  void pause(Thread::State state) {
    current_->state = state;
    scheduler_ = fiber::jump_fcontext(scheduler_, nullptr).fctx;
  }

  void meet(Thread::State state, std::uint32_t mask) {
    if ((mask >> current_->number % warp_size & 1) == 0)
      fail(fmt::format("it is not in its own mask {:#x}", mask));
    current_->mask = mask;
    pause(state);
  }

  void access(std::uint64_t address, std::uint64_t bytes, std::uint64_t align, std::uint64_t space,
              bool is_atomic) {
    if (address % align != 0) fail(fmt::format("{:#x} is not aligned to {} bytes", address, align));
    const Range parameters{jit::number_of(launch_.parameters), launch_.kernel.parameter_bytes};
    const bool is_own = current_->stack.holds(address, bytes) || parameters.holds(address, bytes);
    const bool is_valid = is_own ? space != global_space && space != shared_space && !is_atomic
                          : launch_.kernel.shared.holds(address, bytes)
                              ? space != global_space
                              : space != shared_space && memory_.holds(address, bytes);
    if (!is_valid) {
      fail(fmt::format("no {}access of address space {} can reach the {} bytes at {:#x}",
                       is_atomic ? "atomic " : "", space, bytes, address));
    }
    if (is_atomic) pause(Thread::State::ready);  // So that updates interleave, and a lock gets released.
  }

 private:
  void fail(std::string what) {
    error_ = fmt::format("thread {}: {}", current_->number, std::exchange(what, {}));
    pause(Thread::State::exited);
  }

  void resume(Thread& thread);
  void release_barrier();
  void release_group(const Thread& waiter);
  void wake(Thread& thread) {
    thread.state = Thread::State::ready;
    ready_.push_back(&thread);
  }

  const Launch& launch_;
  DeviceMemory& memory_;
  std::mt19937_64& random_;
  std::vector<Thread> threads_;
  void* stacks_;
  std::vector<Range> free_stacks_;

  std::array<unsigned, 3> place_{};
  std::vector<Thread*> ready_;
  Thread* current_ = nullptr;
  fiber::fcontext_t scheduler_ = nullptr;
  std::size_t living_ = 0;
  std::size_t at_barrier_ = 0;
  std::size_t in_groups_ = 0;  ///< Threads that wait within their warp.
  std::string error_;
};

/// Hooks take what their intrinsics take, so they find their block here.
thread_local Block* running = nullptr;

std::string Block::run(std::array<unsigned, 3> place) {
  place_ = place;
  living_ = threads_.size();
  std::memset(reinterpret_cast<void*>(launch_.kernel.shared.start), garbage, launch_.kernel.shared.bytes);
  for (unsigned number = 0; number < threads_.size(); number++) wake(threads_[number] = {number});

  while (!ready_.empty() && error_.empty()) {
    std::swap(ready_[static_cast<std::uint32_t>(random_()) * ready_.size() >> 32], ready_.back());
    Thread& next = *ready_.back();
    ready_.pop_back();
    resume(next);
  }
  if (error_.empty() && living_ != 0) {
    error_ = fmt::format("deadlock: {} threads wait at the block's barrier, and {} within their warps",
                         at_barrier_, in_groups_);
  }
  return error_;
}

void Block::resume(Thread& thread) {
  if (thread.context == nullptr) {
    thread.stack = free_stacks_.back();
    free_stacks_.pop_back();
    thread.context =
        fiber::make_fcontext(reinterpret_cast<void*>(thread.stack.start + stack_bytes), stack_bytes,
                             [](fiber::transfer_t from) { running->begin(from.fctx); });
  }
  current_ = &thread;
  thread.context = fiber::jump_fcontext(thread.context, nullptr).fctx;

  switch (thread.state) {
    case Thread::State::ready: wake(thread); break;
    case Thread::State::at_barrier: at_barrier_++; break;
    case Thread::State::exited: {
      living_--;
      free_stacks_.push_back(thread.stack);
      // Nobody waits for a thread that has exited.
      const std::size_t first = thread.number - thread.number % warp_size;
      for (std::size_t i = first; in_groups_ != 0 && i < std::min(first + warp_size, threads_.size()); i++) {
        release_group(threads_[i]);
      }
      break;
    }
    default: in_groups_++; release_group(thread);
  }
  if (at_barrier_ == living_) release_barrier();
}

void Block::release_barrier() {
  at_barrier_ = 0;
  for (Thread& thread : threads_) {
    if (thread.state == Thread::State::at_barrier) wake(thread);
  }
}

/// Lets the lanes of a mask go on, if all that live have come to the same kind of meeting.
void Block::release_group(const Thread& waiter) {
  const Thread::State meeting = waiter.state;
  if (meeting != Thread::State::at_warp_sync && meeting != Thread::State::at_shuffle) return;
  const std::size_t first = waiter.number - waiter.number % warp_size;
  std::array<Thread*, warp_size> present{};
  for (unsigned lane = 0; lane < warp_size && first + lane < threads_.size(); lane++) {
    Thread& member = threads_[first + lane];
    if ((waiter.mask >> lane & 1) == 0 || member.state == Thread::State::exited) continue;
    if (member.state != meeting || member.mask != waiter.mask) return;
    present[lane] = &member;
  }
  for (Thread* member : present) {
    if (member == nullptr) continue;
    const Thread* source = present[member->source];
    member->received = source != nullptr ? source->offered : 0x0101'0101U * garbage;
    in_groups_--;
    wake(*member);
  }
}

/// PTX ISA, shfl.sync: `segments` has a mask of the lane bits that stay, above the highest lane.
template <bool is_butterfly>
std::uint32_t shuffle(std::uint32_t mask, std::uint32_t value, std::uint32_t other, std::uint32_t segments) {
  Thread& thread = running->thread();
  const unsigned lane = thread.number % warp_size;
  const unsigned kept = segments >> 8;
  const unsigned source = is_butterfly ? lane ^ other : (lane & kept) | (other & ~kept);
  const unsigned highest = (lane & kept) | (segments & ~kept & (warp_size - 1));
  thread.source = source <= highest ? source : lane;
  thread.offered = value;
  running->meet(Thread::State::at_shuffle, mask);
  return thread.received;
}

/// PTX ISA, mma.m16n8k4 with f64.
const double* multiply_matrices(double a0, double a1, double b, double c0, double c1, double c2, double c3) {
  Thread& thread = running->thread();
  thread.factors = {a0, a1, b};
  thread.sums = {c0, c1, c2, c3};
  running->meet(Thread::State::at_warp_sync, ~0U);
  const unsigned lane = thread.number % warp_size;
  for (unsigned k = 0; k < 4; k++) {
    const unsigned column = lane % 4 * 2 + k % 2;
    for (unsigned term = 0; term < 4; term++) {
      thread.sums.at(k) = std::fma(running->in_warp(lane / 4 * 4 + term).factors.at(k / 2),
                                   running->in_warp(column * 4 + term).factors[2], thread.sums.at(k));
    }
  }
  running->meet(Thread::State::at_warp_sync, ~0U);
  return thread.sums.data();
}

void access(std::uint64_t address, std::uint64_t bytes, std::uint64_t align, std::uint64_t space,
            std::uint64_t is_atomic) {
  running->access(address, bytes, align, space, is_atomic != 0);
}

}  // namespace

jit::Symbols thread_hooks() {
  const auto hook = [](auto lambda) { return jit::number_of(+lambda); };
  const std::uint64_t yield = hook([] { running->pause(Thread::State::ready); });
  return {
      {"simt.read.ptx.sreg.tid.x", hook([] { return running->thread().number % running->launch().lanes; })},
      {"simt.read.ptx.sreg.tid.y", hook([] { return running->thread().number / running->launch().lanes; })},
      {"simt.read.ptx.sreg.ctaid.x", hook([] { return running->place(0); })},
      {"simt.read.ptx.sreg.ctaid.y", hook([] { return running->place(1); })},
      {"simt.read.ptx.sreg.ctaid.z", hook([] { return running->place(2); })},
      {"simt.read.ptx.sreg.nctaid.x", hook([] { return running->launch().blocks[0]; })},
      {"simt.read.ptx.sreg.nctaid.y", hook([] { return running->launch().blocks[1]; })},
      {"simt.read.ptx.sreg.nctaid.z", hook([] { return running->launch().blocks[2]; })},
      {"simt.read.ptx.sreg.globaltimer",
       hook([] { return std::chrono::steady_clock::now().time_since_epoch().count(); })},
      {"simt.barrier", hook([](std::uint32_t /*name*/) { running->pause(Thread::State::at_barrier); })},
      {"simt.bar.warp.sync",
       hook([](std::uint32_t mask) { running->meet(Thread::State::at_warp_sync, mask); })},
      {"simt.shfl.sync.bfly.i32", jit::number_of(&shuffle<true>)},
      {"simt.shfl.sync.idx.i32", jit::number_of(&shuffle<false>)},
      {"simt.rcp.approx.ftz.f", hook([](float x) { return 1 / x; })},
      {"simt.rcp.approx.ftz.d", hook([](double x) { return 1 / x; })},
      {"simt.rsqrt.approx.ftz.f", hook([](float x) { return static_cast<float>(1 / std::sqrt(double{x})); })},
      {"simt.rsqrt.approx.ftz.d", hook([](double x) { return 1 / std::sqrt(x); })},
      {"simt.mma", jit::number_of(&multiply_matrices)},
      {"simt.membar.gl", yield},
      {"simt.membar.sys", yield},
      {"simt.isspacep.local",
       hook([](std::uint64_t address) { return running->thread().stack.holds(address, 1); })},
      {"simt.exit", hook([] { running->pause(Thread::State::exited); })},
      {"simt.access", jit::number_of(&access)},
  };
}

std::string run_grid(const Launch& launch, DeviceMemory& memory, std::mt19937_64& random) {
  Block block(launch, memory, random);
  running = &block;

  // A step that shares no factor with the count comes to each block once.
  const auto [across, down, deep] = launch.blocks;
  const std::uint64_t count = std::uint64_t{across} * down * deep;
  std::uint64_t step = random() % count;
  while (std::gcd(step, count) != 1) step++;

  std::string error;
  std::uint64_t index = random() % count;
  for (std::uint64_t done = 0; done < count && error.empty(); done++) {
    index = (index + step) % count;
    error = block.run({static_cast<unsigned>(index % across), static_cast<unsigned>(index / across % down),
                       static_cast<unsigned>(index / across / down)});
  }
  running = nullptr;
  return error.empty() ? error : fmt::format("{}, block {}, {}", launch.kernel.name, index, error);
}

}  // namespace accsh::simt
