// The words that the plan and the runtime share: what a data clause asks, and what a kernel needs.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "support/scalar.hpp"
#include "support/source.hpp"

namespace accsh {

/// The values of `acc_async_noval`, `acc_async_sync` and `acc_async_default`.
constexpr std::int64_t queue_noval = -1;
constexpr std::int64_t queue_sync = -2;
constexpr std::int64_t queue_default = -3;

/// A function's address is a number that no allocation can have, and is the same on every device.
constexpr std::uint64_t first_function_address = 0x0F00'0000'0000'0000;
constexpr std::uint64_t function_address(std::uint32_t index) {
  return first_function_address + 16ULL * index;
}

enum class DataAction : std::uint8_t {
  copy,
  copyin,
  copyout,
  create,
  present,
  no_create,
  device_resident,
  link,
  deviceptr,
  attach,
  detach,
  release,  ///< `delete`
  update_self,
  update_device,
  use_device,
};

/// What qualifies a data clause, such as the words before its colon. It travels as one from the directive to
/// the data manager.
struct DataModifiers {
  bool zero = false;
  bool always_in = false;  ///< Copy even if the data is present.
  bool always_out = false;
  bool capture = false;            ///< The device has a copy of its own, even if it shares the host's memory.
  bool has_one_counter = false;    ///< OpenMP's `map`: `exit data` can take away the reference of a region.
  std::uint64_t struct_bytes = 0;  ///< If the data is a member, the size of the outermost struct around it.

  [[nodiscard]] bool always() const { return always_in || always_out; }
  /// For a variable that two clauses name.
  void add(const DataModifiers& other) {
    zero |= other.zero;
    always_in |= other.always_in;
    always_out |= other.always_out;
    capture |= other.capture;
  }
};

/// What is known of one variable in a data clause before the program runs.
struct DataClause {
  Site site;  ///< Its name is the variable without its subscripts: `a`, `s.values`.
  DataAction action = DataAction::copy;
  DataModifiers modifiers;
  bool finalize = false;
  bool if_present = false;
  bool is_subarray = false;       ///< It was written with `[start:length]`.
  bool whole_allocation = false;  ///< A bare pointer: the section is the allocation that it points into.
};

/// Where an element holds pointers that a kernel follows, for data that no clause names.
struct Reach {
  struct Link {
    std::uint64_t offset = 0;       ///< Of the pointer in an element.
    const Reach* target = nullptr;  ///< May lead back here, as in a list.
    /// If not 0, the pointer lies in a flexible array member, and repeats at this distance up to the end of
    /// the allocation. No second element follows one that has such a link.
    std::uint64_t stride = 0;
  };
  std::uint64_t element_size = 1;
  std::vector<Link> links;
  bool is_written = false;  ///< The kernel may store to this data, so it is copied back.
};

/// Data that a compute region uses with no clause of its own.
struct ImplicitData {
  enum class IfAbsent : std::uint8_t {
    copy,   ///< Map the allocation and what `reach` leads to, for the length of the region.
    fail,   ///< `default(present)`: a `not-present` fault at once.
    leave,  ///< `declare link`, `no_create`, `deviceptr`: a fault only if the kernel touches host memory.
  };
  Site site;
  IfAbsent if_absent = IfAbsent::copy;
  const Reach* reach = nullptr;
};

/// The three levels of parallelism, as a set.
struct Levels {
  bool gang = false;
  bool worker = false;
  bool vector = false;

  [[nodiscard]] bool any() const { return gang || worker || vector; }
  Levels operator&(Levels other) const {
    return {gang && other.gang, worker && other.worker, vector && other.vector};
  }
  Levels operator|(Levels other) const {
    return {gang || other.gang, worker || other.worker, vector || other.vector};
  }
  bool operator==(const Levels&) const = default;
};

/// A `rows` nest that is a product of matrices: see plan/schedule/product.hpp.
struct ProductInfo {
  /// The i64 arguments that have the rows and the columns of one result, and the terms of each element.
  std::uint32_t rows_argument = 0, columns_argument = 0, depth_argument = 0;
  std::uint32_t sum_bytes = 0;  ///< What each element accumulates.
  bool suits_tensor_cores = false;
};

/// The part of a product that one gang computes. It has 2 by 2 warps, each of 8 by 4 threads.
struct ProductTile {
  /// A product with fewer terms is not tiled.
  static constexpr std::int64_t most_depth = 16;
  static constexpr std::uint32_t warps_down = 2, warps_across = 2, lanes_down = 8, lanes_across = 4;

  std::uint32_t thread_rows = 0, thread_columns = 0;

  bool uses_tensor_cores = false;

  [[nodiscard]] std::uint32_t rows() const { return warps_down * lanes_down * thread_rows; }
  [[nodiscard]] std::uint32_t columns() const { return warps_across * lanes_across * thread_columns; }
  auto operator<=>(const ProductTile&) const = default;
};

/// The launches that balance rows of uneven length: see plan/gpu/uneven_rows.hpp.
enum class RowPhase : std::uint8_t { none, short_rows, pieces, long_rows };

/// For `--compare`: what a kernel takes some memory for.
struct MemoryUse {
  std::string name;
  std::set<Scalar> loaded, stored;
  bool is_reduced = false;
};

/// What the runtime knows of a kernel before any code is made for it.
struct KernelInfo {
  enum class Layout : std::uint8_t {
    flat,    ///< One loop over gangs and lanes.
    rows,    ///< A tight nest: the last loop over gangs (x) and lanes, the rest over gangs (y) and workers.
    nested,  ///< Anything else.
  };

  Site site;  ///< The directive, and the function that holds it.
  Layout layout = Layout::nested;
  Levels levels;     ///< Those that some loop of the kernel takes.
  Levels gang_loop;  ///< The levels of the outermost gang loop itself.
  bool reduces_across_gangs = false;
  bool has_long_double = false;    ///< No GPU has that type, so the host's processor stands in for it.
  std::uint32_t unroll = 1;        ///< Iterations of the vector loop that a GPU thread runs side by side.
  std::uint32_t row_unroll = 1;    ///< The same for the outer loop of a `rows` nest.
  std::uint32_t best_lanes = 0;    ///< If not 0, memory is best walked by this few lanes and many workers.
  std::uint32_t best_threads = 0;  ///< If not 0, the size of a gang that suits its tiles.
  bool has_spare_workers = false;  ///< The plan gave the gang loop workers, unasked.
  bool has_gang_tallies = false;   ///< Each gang adds up atomic updates in memory of its own.
  bool only_reduces_rows = false;  ///< Nested, and the lanes do nothing but reduce each row.
  bool has_fixed_rows = false;   ///< Also, the launch knows how many rows there are, so gangs can split one.
  bool has_column_rows = false;  ///< Neighbouring rows are neighbours in memory, as columns of a matrix are.
  bool has_shared_rows = false;  ///< All rows read the same elements, as when all pairs interact.
  bool has_uneven_rows =
      false;               ///< Their lengths come from memory, and a long one can wait for more threads.
  bool cuts_rows = false;  ///< It can also be cut into pieces.
  bool is_staged = false;  ///< A warp moves what its threads access through shared memory.

  bool has_free_sizes = false;  ///< The program cannot tell how many gangs and threads run it.
  std::optional<ProductInfo> product;
  /// If the trips come from a struct, the argument that is 0 where they are only a guess.
  std::optional<std::uint32_t> certainty_argument;
  std::uint32_t steps_per_thread = 1;  ///< How many such groups repay a GPU thread's set-up.
  std::uint64_t work = 1;  ///< Rough operations in one iteration of the gang loop, or of a `rows` nest.
  /// A launch of at most so many of those iterations is brief. If the code cannot change its bits, so is one
  /// whose iterations are not known.
  std::uint64_t brief_iterations = 0;
  bool has_fixed_rounding = false;

  /// Empty unless its launches are compared: one for each argument, and one for what loaded pointers lead to.
  std::vector<MemoryUse> compared;

  std::vector<Scalar> arguments;
  std::vector<std::uint32_t> switches;  ///< Arguments that are 0 or 1; code is made for each setting met.
  std::vector<std::uint32_t> sizes;     ///< Integer arguments that counts and addresses depend on.
};

enum class Processor : std::uint8_t { interpreter, cpu, gpu };

/// The most bytes that a GPU thread loads or stores at once.
constexpr std::int64_t widest_access = 16;

/// A long row is cut into pieces of at least this many iterations.
constexpr std::int64_t shortest_piece = 1024;
/// Rows are split among gangs only if there are at most this many groups of them; each has a ticket.
constexpr std::uint64_t most_split_groups = 512;

/// What code may take for granted of one of its arguments.
struct KnownArgument {
  bool begins_block = false;  ///< A pointer is the start of its block, and a multiple of `widest_access`.
  std::optional<std::int64_t> value;  ///< Of an integer; for such a pointer, the size of its block.

  auto operator<=>(const KnownArgument&) const = default;
};

/// Everything beside the kernel itself that shapes its code.
struct KernelVariant {
  Processor processor = Processor::interpreter;
  bool on_device = true;     ///< What `acc_on_device(acc_device_not_host)` answers.
  bool is_mirrored = false;  ///< CPU code for a GPU's data: see runtime/mirror.hpp.
  /// On a CPU: the interpreter begins it. So that compiled code gives the same bits, it reorders no sum and
  /// uses no vector math.
  bool is_brief = false;

  bool one_gang = false;
  bool has_distinct_pointers = false;  ///< No two arguments point into one allocation.
  std::uint32_t workers = 1;           ///< On a GPU, blockDim.y
  std::uint32_t lanes = 1;             ///< and blockDim.x.
  std::uint32_t unroll = 1;            ///< 1, or the kernel's.
  std::uint32_t row_unroll = 1;
  std::uint32_t inner_unroll = 1;  ///< For the sequential loops of a thread.
  bool has_few_threads = false;    ///< Too few to hide the time of a load, and so with registers to spare.
  bool has_columns = false;        ///< A warp has one lane of many workers, and not the reverse.
  bool splits_rows = false;        ///< The gangs in y share each row.
  std::optional<ProductTile> product_tile;
  RowPhase row_phase = RowPhase::none;
  std::uint32_t longest_short_row = 0;
  std::uint64_t switches = 0;  ///< A bit for each of `KernelInfo::switches`.

  std::vector<KnownArgument> known;  ///< Empty, or an entry for each argument.

  [[nodiscard]] KnownArgument known_of(std::uint32_t argument) const {
    return argument < known.size() ? known[argument] : KnownArgument{};
  }

  auto operator<=>(const KernelVariant&) const = default;
};

/// Device memory that a kernel needs for one launch. The runtime passes a pointer to each request's
/// memory, aligned to 16 bytes, after the kernel's own arguments.
struct ScratchRequest {
  enum class Owner : std::uint8_t {
    ticket,  ///< For the launch: a u32, or `bytes` of them. All are zero at the start and at the end.
    gang,    ///< The rest hold anything at the start. Each owner gets its bytes, rounded up to 16.
    worker,
    thread,
    row,    ///< Of uneven rows. All the launches that balance them get the same memory.
    piece,  ///< The same, for each piece of a long row.
  };
  Owner owner = Owner::gang;
  std::uint64_t bytes = 0;
  int bytes_argument = -1;  ///< If not negative, this i64 argument has the bytes instead.

  [[nodiscard]] bool is_in_list() const { return owner == Owner::row || owner == Owner::piece; }
};

/// How a team of host threads shares a loop out: OpenMP's static, dynamic, guided and runtime schedules.
enum class Chunking : std::uint8_t { fixed, dynamic, guided, runtime };

/// How a task uses what its `depend` clause names. `all` is `omp_all_memory`.
enum class Dependence : std::uint8_t { in, out, all };

/// The handle of an OpenMP allocator that the program has made is this, plus the alignment that it gives.
constexpr std::int64_t first_own_allocator = 256;

/// What a variable is aligned to if such an allocator is named for it.
constexpr std::uint32_t own_allocator_alignment = 256;

}  // namespace accsh
