// A buffer that a script hands to MPI: its checks, its way to and from a device, and what `--check` is told.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "runtime/device.hpp"
#include "stdlib/mpi/layout.hpp"

namespace accsh::stdlib::mpi {

class Context;

/// What MPI does with elements. Those of no use must exist all the same.
enum class Use : std::uint8_t { none, read, write, update };

/// `count` elements, from the element `first` of a buffer on.
struct Block {
  std::int64_t first = 0;
  std::int64_t count = 0;
  Use use = Use::none;
};

/// What a kind of call does with its buffers.
struct Handling {
  bool takes_device_memory = false;  ///< If the library does at all.
  runtime::Monitor::Reading reading = runtime::Monitor::Reading::passes_on;
  bool counts_arrivals =
      false;  ///< A status tells how much was written. Otherwise that may be less than all.
};

/// Host memory for the data of device buffers. It is used again, so that it is paged in and pinned only once.
class StagingPool {
  struct GiveBack {
    StagingPool* pool;
    void operator()(runtime::Allocation* block) const { pool->spare_.push_back(block); }
  };

 public:
  using Loan = std::unique_ptr<runtime::Allocation, GiveBack>;

  Loan lend(const runtime::Call& call, std::uint64_t bytes);

 private:
  std::vector<runtime::Allocation*> spare_;
};

class Buffer {
 public:
  /// It is a fault if a block lies outside the memory that `start` points to, on the host or on the device.
  Buffer(Context& mpi, runtime::Pointer start, Type type, std::span<const Block> blocks, Handling handling);

  /// Readies what MPI reads, and gives the address that MPI is to use.
  void* open(Context& mpi);

  /// Passes on the first `bytes` of all that MPI may have written.
  void deliver(Context& mpi, std::uint64_t bytes);

  /// From `hold` to `let_go`, the memory is used for nothing else, even if the script ends its life.
  void hold(Context& mpi);
  void let_go(runtime::Memory& memory);

  /// A fault if the script has ended the life of what is held.
  void require_alive(Context& mpi) const;

  [[nodiscard]] bool awaits_upload() const { return staging_ != nullptr && is_written_; }

 private:
  struct Run {
    runtime::Address address;
    std::uint64_t bytes;

    bool operator==(const Run&) const = default;
  };

  void end_request(const runtime::Memory& memory);
  [[nodiscard]] bool find_on_device(Context& mpi);
  [[nodiscard]] bool find_variables(const runtime::Thread& thread);
  [[nodiscard]] std::span<runtime::Allocation* const> owners() const;
  [[nodiscard]] std::vector<Run> runs(Use use, std::uint64_t most_bytes) const;
  [[nodiscard]] runtime::Pointer pointer_to(const runtime::Thread& thread, const Run& run) const;
  [[nodiscard]] runtime::Address staged(runtime::Address address) const;
  void transfer(Context& mpi, runtime::Direction direction, std::span<const Run> runs) const;

  runtime::Address start_;
  runtime::Address low_ = 0;  ///< Its first byte.
  std::uint64_t bytes_ = 0;   ///< From there to its last.
  Type type_;
  std::vector<Block> blocks_;  ///< Kept only for staging and for `--check`.
  runtime::Monitor::Reading reading_;
  bool counts_arrivals_;
  bool is_written_ = false;
  bool is_staged_ = false;
  bool is_held_ = false;

  runtime::Allocation* owner_ = nullptr;         ///< Null if it is empty, or is several variables:
  std::vector<runtime::Allocation*> variables_;  ///< these.
  std::optional<int> device_;                    ///< The number of the device that has it.
  StagingPool::Loan staging_;
  std::optional<std::int64_t> request_;  ///< What `--check` knows the pending call by.
};

}  // namespace accsh::stdlib::mpi
