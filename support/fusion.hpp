// The words that the plan and the runtime share to fuse launches. docs/architecture.md has the whole picture.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string_view>
#include <vector>

#include "support/offload.hpp"

namespace accsh {

/// A kernel, with all of its arguments that decide which bytes of their blocks it uses.
struct LaunchPattern {
  struct Argument {
    std::optional<std::int64_t>
        value;  ///< Of an integer that does not vary; a pointer's offset in its block.
    std::uint64_t block_bytes = 0;
    std::uint64_t misalignment = 0;  ///< The block's address, modulo `widest_access`.
    /// The pointer steps through a larger block from launch to launch, and one step stands for its block.
    bool slides = false;
    bool is_writable = false;

    bool operator==(const Argument&) const = default;
  };

  const KernelInfo* kernel = nullptr;
  Processor processor = Processor::gpu;
  bool has_one_gang = false;
  bool has_own_grid = false;  ///< Its results may depend on how its loops are shared out.
  bool is_loose = false;      ///< It stands for launches of any sizes, and its pointers have no offsets.
  std::vector<Argument> arguments;
};

/// What the launches of one pattern do.
struct LaunchSummary {
  enum class Use : std::uint8_t {
    none,
    reads,
    updates,
    overwrites,  ///< It reads nothing there, and each launch stores to the same bytes.
  };

  virtual ~LaunchSummary() = default;

  /// It reaches memory only through its arguments, calls no builtin, and cannot tell where its blocks lie.
  bool is_self_contained = false;
  bool cannot_fault = false;           ///< And it is self-contained.
  std::vector<std::uint32_t> results;  ///< The arguments that point to those of its reductions.
  std::vector<Use> uses;               ///< By argument.
};

/// One launch of a trace. Blocks are numbered from 0, in the order in which the trace names them.
struct TracedLaunch {
  const LaunchSummary* summary = nullptr;
  std::vector<std::uint32_t> blocks;  ///< By argument; 0 for what is no pointer.
};

/// Thrown with the reason why launches are not fused.
struct FusionObstacle : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// How one kernel does the work of a trace. It cannot fault.
struct Fusion {
  /// A part of a block. No two overlap.
  struct Array {
    std::uint32_t block = 0;
    std::uint64_t offset = 0, bytes = 0;
    bool is_written = false;
    bool moves = false;  ///< All of it is written to a second buffer, as other threads still read the first.
  };

  struct Argument {
    enum class Kind : std::uint8_t {
      array,        ///< Where `arrays[index]` lies,
      destination,  ///< and its second buffer.
      forwarded,    ///< The `argument` of launch `index`.
      stored,       ///< A bit for each array. Of those in dead blocks, only the ones that have it are stored.
      reduces,      ///< If 0, no reduction is finished.
      rows,         ///< As `Grid` has it.
    };

    Kind kind = Kind::array;
    std::uint32_t index = 0, argument = 0;
  };

  struct Grid {
    std::uint32_t gangs = 1;
    std::int64_t rows = 1;  ///< How many each gang walks down.
  };

  virtual ~Fusion() = default;
  [[nodiscard]] virtual const KernelInfo& kernel() const = 0;
  [[nodiscard]] virtual Grid grid(std::uint64_t resident_gangs) const = 0;

  KernelVariant variant;
  std::vector<Array> arrays;
  std::vector<Argument> arguments;
  bool keeps_inputs = false;            ///< So it can be launched again, to store what it has left out.
  double seconds = 0;                   ///< An estimate, with no dead block stored,
  std::vector<double> unfused_seconds;  ///< and that of each launch alone.
};

/// What the estimates take a device to be: a GPU of the H100's kind, or 16 cores. Only ratios matter.
struct NominalDevice {
  double bytes_per_second, launch_seconds;
  double held_seconds;  ///< What the host spends on a launch that it holds back.

  static constexpr NominalDevice of(Processor processor) {
    return processor == Processor::gpu ? NominalDevice{3.5e12, 2e-6, 4e-6} : NominalDevice{1e11, 8e-6, 4e-6};
  }
};

/// The builtins by which launches can be held back where the host shares their memory: see
/// plan/fusion/host_guards.hpp.
namespace guard_call {
constexpr std::string_view permit = "__accsh_permit_holding";        ///< (): for the next launch or call.
constexpr std::string_view take_permit = "__accsh_take_permit";      ///< () gives the i32 1 if there is one.
constexpr std::string_view before_access = "__accsh_before_access";  ///< (pointer)
constexpr std::string_view settle = "__accsh_settle";                ///< (): before any access whatever.
}  // namespace guard_call

}  // namespace accsh
