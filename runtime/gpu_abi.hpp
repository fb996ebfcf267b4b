// The layouts that GPU kernels and the runtime agree on.
//
// A kernel has one parameter, a block of 8-byte words: the address of the `Context`, then each argument.
// An integer or real float is one word (`f32` in the low half), a complex number is two
// words, and a pointer is three: address, base, size. A block of more than `most_parameter_bytes` lies in
// device memory, and the parameter is its address.
#pragma once

#include <array>
#include <cstdint>

#include "support/scalar.hpp"

namespace accsh::runtime::gpu {

constexpr int oldest_architecture = 70;
constexpr int oldest_with_tensor_cores = 80;  ///< For `double`.
constexpr std::uint64_t most_parameter_bytes = 4096;

/// For recursion and arrays of run-time size, on a GPU that has the room: see `Context::stack_budget`.
constexpr std::uint64_t usual_stack_budget = 32 << 10;

/// The bases of pointers whose objects have ended. Their sizes are 0.
constexpr std::uint64_t freed_base = 1, ended_local_base = 2;

constexpr std::uint32_t words_of(Scalar type) {
  if (type == Scalar::ptr) return 3;
  return is_complex(type) ? 2 : 1;
}

/// Identifies a site: the launch's `kernel` number in the high half; in the low, the index of a `CallPath`
/// above that of its `DeviceSite`. The first word of the parameter block is followed by that high half,
/// before the arguments.
using SiteId = std::uint64_t;
constexpr std::uint64_t most_sites = 1 << 20, most_call_paths = 1 << 12;
constexpr std::uint64_t kernel_of(SiteId id) { return id / (most_sites * most_call_paths); }
constexpr std::uint64_t call_path_of(SiteId id) { return id / most_sites % most_call_paths; }
constexpr std::uint64_t site_index_of(SiteId id) { return id % most_sites; }

constexpr std::uint32_t header_words = 2;

/// In host memory that the device can write, so the host reads it at no cost when it next waits.
struct FaultRecord {
  std::uint64_t is_set;  ///< Written last.
  SiteId site;
  std::uint64_t address, bytes, base, size;  ///< Of an access.
  std::array<std::uint64_t, 8> values;       ///< Of variables, from a kernel that expects to fault.
};

/// Kernels find the bounds of a loaded pointer in two steps. `exact` is an open-addressed table, probed
/// linearly from `first_probe` and never full, of every pointer value that the host put in device memory;
/// an empty slot has the key 0. Failing that, `ranges` is searched for the last entry whose key is not above
/// the address. Each block has a margin on both sides, and its key is where the lower one begins.
struct TableEntry {
  std::uint64_t key, base, size, unused;
};
constexpr std::uint64_t hash_multiplier = 0x9E37'79B9'7F4A'7C15;
constexpr std::uint64_t first_probe(std::uint64_t address, std::uint64_t mask) {
  return (address * hash_multiplier >> 32) & mask;
}

/// An address this near a block belongs to it.
constexpr std::uint64_t margin = 256;

/// `malloc` in kernels cuts one block into slots of a power of two of granules. Its accounts are kept apart,
/// in a ledger of words that no script can reach: the granules used so far; for each size, `lists` stacks of
/// freed slots, so that threads seldom meet; then a word for each granule. The ledger starts as zero.
namespace heap {
constexpr std::uint64_t granule_bytes = 32;
constexpr std::uint64_t sizes = 24;
constexpr std::uint64_t granules = 1ULL << (sizes - 1);
constexpr std::uint64_t bytes = granules * granule_bytes;
constexpr std::uint64_t lists = 4096;
constexpr std::uint64_t first_granule_word = 1 + sizes * lists;
constexpr std::uint64_t ledger_bytes = 8 * (first_granule_word + granules);
}  // namespace heap

/// In device memory. Addresses are the device's.
struct Context {
  std::uint64_t fault_claim;  ///< The thread that changes it from 0 writes the fault record.
  std::uint64_t fault_record;

  /// Only for kernels that poll. `alarm` is the address of 32 bits in host memory, which are zero until the
  /// kernels are to stop. That is slow to read, so only the thread that moves `last_look` on does.
  std::uint64_t alarm, last_look;

  std::uint64_t exact, exact_mask;
  std::uint64_t ranges, range_count;
  std::uint64_t heap, ledger;
  std::uint64_t stack_budget;  ///< How far a thread's stack may grow.

  /// A thread adds the size of a call's record to `calls_used`, and writes it only if it then fits. A record
  /// is its size in bytes and its `SiteId`, a word each, then each argument: as in the parameter block, but a
  /// pointer is its address, a length, and that many bytes padded to a word: those from the address up to and
  /// with the first zero byte, or to the end of its bounds. The buffer is zero where nothing was written.
  /// A thread that records a fatal call ends after it.
  std::uint64_t calls, calls_capacity, calls_used;
};

}  // namespace accsh::runtime::gpu
