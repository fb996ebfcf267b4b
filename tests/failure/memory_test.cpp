// Fails each large allocation of the host's in turn. The linker sends `mmap`, `munmap` and `operator new`
// here.

#include <fmt/core.h>
#include <sys/mman.h>

#include <atomic>
#include <cerrno>
#include <new>

#include "tests/catch.hpp"
#include "tests/failure/faulty_driver.hpp"
#include "tests/failure/trial.hpp"

namespace accsh::testing {
namespace {

constexpr std::size_t large = 256 << 10;

struct Allocations {
  std::atomic<std::uint64_t> count = 0, failing = 0;
  std::atomic<std::int64_t> mapped_bytes = 0;

  /// What the emulator allocates is the driver's, and fails in the other test.
  bool fails(std::size_t bytes) { return bytes >= large && !FaultyDriver::is_inside() && ++count == failing; }
};

Allocations& allocations() {
  static Allocations one;
  return one;
}

/// Gives how many large allocations there were.
std::uint64_t attempt(Device device, const Job& job, std::uint64_t failing) {
  Allocations& state = allocations();
  const std::int64_t mapped = state.mapped_bytes;
  state.count = 0;
  state.failing = failing;
  INFO(fmt::format("{}, with allocation {} failed", job.function, failing));
  std::uint64_t count = 0;
  try {
    Trial trial(device, device == Device::gpu ? &FaultyDriver::table() : nullptr);
    const std::string outcome = trial.run(job);
    count = state.count;
    state.failing = 0;
    INFO(trial.report);
    // The script does not test what `malloc` gives.
    CHECK((outcome == job.outcome || outcome == "out-of-memory" ||
           (job.function == "pointers" && outcome == "null")));
    CHECK(trial.run(job) == job.outcome);
  } catch (const Error& error) {
    INFO(error.what());
    CHECK(error.kind() == "out-of-memory");
  }
  CHECK(FaultyDriver::instance().take_leaks().empty());
  if (failing != 0) CHECK(state.mapped_bytes == mapped);
  return count;
}

TEST_CASE("a failed allocation gives an error or no harm, leaks nothing, and leaves the engine usable") {
  const Device device = GENERATE(Device::interp, Device::cpu, Device::gpu);
  FaultyDriver::instance().fail_call(0, runtime::cuda::success);
  for (const Job& job : jobs) {
    attempt(device, job, 0);  // What the process keeps is made here.
    const std::uint64_t count = attempt(device, job, 0);
    CHECK(count > 0);
    for (std::uint64_t failing = 1; failing <= count; ++failing) attempt(device, job, failing);
  }
}

}  // namespace
}  // namespace accsh::testing

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the linker's names.
extern "C" {
void* __real_mmap(void*, std::size_t, int, int, int, off_t);
int __real_munmap(void*, std::size_t);
void* __real__Znwm(std::size_t);

// LLVM is built without exceptions, so it frees nothing when one passes through it.
const char* __lsan_default_suppressions() { return "leak:llvm::"; }

void* __wrap_mmap(void* place, std::size_t bytes, int protection, int flags, int file, off_t offset) {
  auto& state = accsh::testing::allocations();
  if (state.fails(bytes)) {
    errno = ENOMEM;
    return MAP_FAILED;
  }
  void* start = __real_mmap(place, bytes, protection, flags, file, offset);
  if (start != MAP_FAILED && (flags & MAP_FIXED) == 0)
    state.mapped_bytes += static_cast<std::int64_t>((bytes + 4095) / 4096 * 4096);
  return start;
}

int __wrap_munmap(void* start, std::size_t bytes) {
  accsh::testing::allocations().mapped_bytes -= static_cast<std::int64_t>((bytes + 4095) / 4096 * 4096);
  return __real_munmap(start, bytes);
}

void* __wrap__Znwm(std::size_t bytes) {
  if (accsh::testing::allocations().fails(bytes)) throw std::bad_alloc();
  return __real__Znwm(bytes);
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
