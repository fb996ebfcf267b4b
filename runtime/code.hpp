// What the runtime needs from the stages above it: script functions to call, and kernels to launch.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/fault_details.hpp"
#include "runtime/value.hpp"
#include "support/access_path.hpp"
#include "support/diagnostic.hpp"
#include "support/offload.hpp"

namespace accsh::runtime {

/// How any compiled function is called from outside. The arguments match its signature.
using Entry = void (*)(Thread& thread, const Value* arguments, Value& result);

struct NativeCode {
  Entry entry = nullptr;
  std::shared_ptr<const void> owner;  ///< The code lasts as long as this.
};

/// What the interpreter has seen of the script's functions, which it knows by their indices.
class Profile {
 public:
  virtual ~Profile() = default;
  [[nodiscard]] virtual bool is_called_often(std::uint32_t function) const = 0;

  /// The first few functions that a call through a pointer has led to.
  [[nodiscard]] virtual std::vector<std::uint32_t> targets_of(const Site* call) const = 0;
};

/// The script's functions, by index, whichever engine runs each.
class Functions {
 public:
  virtual ~Functions() = default;

  /// Null if no defined function has this index.
  [[nodiscard]] virtual const Signature* signature(std::uint32_t index) const = 0;
  virtual void call(Thread& thread, std::uint32_t index, const Value* arguments, Value& result) = 0;
};

/// A variable of a statement in a GPU kernel, and where the host finds its value after a fault.
struct DeviceValue {
  enum class Source : std::uint8_t { none, argument, record, subscript };

  ShownVariable variable;
  Source source = Source::none;
  std::uint32_t index = 0;  ///< Of the argument, or in `FaultRecord::values`.
};

/// An address as `root + displacement + stride * (constant ± arguments ± variable)`, from which the host can
/// tell the variable.
struct Subscript {
  struct Term {
    std::uint32_t argument;
    std::uint64_t sign;
  };

  std::optional<std::uint32_t> root;  ///< An argument; without one, the start of the bounds.
  std::int64_t stride = 1;
  std::uint64_t displacement = 0, constant = 0, sign = 1;
  std::vector<Term> terms;
};

/// One way in which a GPU kernel reaches a function.
struct CallPath {
  const Site* call = nullptr;
  std::uint32_t caller = 0;  ///< The path to the function that makes the call.
};

/// A place in a GPU kernel that can fault, or that asks the host to call a builtin.
struct DeviceSite {
  enum class What : std::uint8_t {
    read,  ///< Out of bounds, or not aligned to `align`.
    write,
    division,
    stack_overflow,
    message,  ///< A fault of `kind` whose text is the site's name.
    call,
  };
  What what = What::read;
  const Site* site = nullptr;
  std::uint32_t align = 1;
  Kind kind = Kind::internal;
  void (*invoke)(Call&) = nullptr;
  std::vector<Scalar> types;  ///< Of the call's arguments.
  std::vector<DeviceValue> values;
  Subscript subscript;  ///< If one of `values` is found from that.
};

/// A kernel, compiled for one variant.
struct KernelCode {
  std::vector<Scalar> arguments;  ///< The kernel's own, then a pointer for each of `scratch`.
  std::vector<ScratchRequest> scratch;

  /// Interpreter and CPU: runs the gang that `thread.gang` describes.
  std::function<void(Thread&)> run_gang;

  // GPU: see gpu_abi.hpp.
  std::string image;  ///< What the driver loads: PTX.
  std::string entry;
  std::vector<DeviceSite> sites;
  std::vector<CallPath> call_paths;  ///< The first stands for the kernel itself.
  bool looks_up_pointers = false;    ///< The pointer table must be current.
  bool records_calls = false;
  bool uses_heap = false;
  std::uint64_t stack_bytes =
      0;  ///< Of a stack that grows by the usual budget, beyond the kernel's own frame.
  std::shared_ptr<const void> storage;  ///< Keeps what `sites` point to.

  KernelAccesses accesses;
  bool expects_fault = false;  ///< A range test has failed.
  bool only_stores_results =
      false;  ///< It never reads a scalar result's slot, and stores it once, at its end.
};

class KernelProvider {
 public:
  virtual ~KernelProvider() = default;

  /// `architecture` is a GPU's compute capability, such as 90. The runtime keeps the code that it is given.
  /// For a GPU, several threads may call it at once.
  virtual KernelCode compile(const KernelInfo& kernel, const KernelVariant& variant, int architecture) = 0;
  /// What is known without compiling: `accesses`, `expects_fault`, `only_stores_results`, whether it may look
  /// up pointers, and in `uses_heap` whether it may need much memory of any kind.
  virtual KernelCode describe(const KernelInfo& /*kernel*/, const KernelVariant& /*variant*/) {
    return {.looks_up_pointers = true, .uses_heap = true};
  }
};

}  // namespace accsh::runtime
