// Everything that the C library keeps between calls. It belongs to one engine, never to the process.
#pragma once

#include <array>
#include <cstdlib>
#include <ctime>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "runtime/runtime.hpp"
#include "runtime/team_pool.hpp"
#include "stdlib/library.hpp"
#include "stdlib/mapped_memory.hpp"
#include "stdlib/mpi/mpi.hpp"
#include "stdlib/native/adoptions.hpp"
#include "stdlib/openmp/settings.hpp"
#include "stdlib/progress.hpp"
#include "stdlib/streams.hpp"
#include "stdlib/threads/threads.hpp"

namespace accsh::stdlib {

/// glibc's generators, seeded as in a new process.
struct Generators {
  Generators();
  Generators(const Generators&) = delete;
  Generators& operator=(const Generators&) = delete;

  alignas(4) std::array<char, 128> words{};  ///< `additive` points into them.
  random_data additive{};                    ///< Of `rand` and `random`.
  drand48_data congruential{};
};

/// What a handler of `atexit` counts against the limit on memory, with the slack of its list.
constexpr std::uint64_t exit_handler_bytes = 3 * sizeof(ExitHandler);

/// About what an entry of a map of strings takes beside its text.
constexpr std::uint64_t map_entry_bytes = 160;

struct State final : runtime::Attachment {
  State(runtime::Runtime& owner, Options chosen);

  /// A zeroed object in the script's memory, which lasts as long as the engine.
  runtime::Pointer make_object(std::uint64_t size);
  runtime::Pointer make_string(std::string_view text);

  /// `argc` and `argv`, which are made when they are first asked for.
  MainArguments arguments();

  /// The one object of this name, for what C keeps in a static variable: an attribute of MPI.
  runtime::Pointer static_object(std::string_view name, std::uint64_t size);

  /// The script's copy of `text`, made once.
  runtime::Pointer intern(std::string_view text);

  /// Keeps the first `count` handlers of `atexit`.
  void drop_exit_handlers(std::size_t count);

  /// What `getenv` gives.
  std::optional<std::string> environment_value(const std::string& name);

  runtime::Runtime& runtime;
  const Options options;
  Streams streams;
  native::Adoptions adoptions;
  ProgressBar progress{!options.error_output};
  std::mutex error_output_mutex;
  FloatEnvironment float_environment;             ///< While the host runs.
  std::function<void(runtime::Call&)> call_host;  ///< What `__host_function` does.
  std::once_flag has_arguments;
  MainArguments main_arguments;
  std::unique_ptr<runtime::Attachment> mpi_job = mpi::make_job();
  runtime::TeamPool teams{runtime};
  openmp::Settings openmp;
  Threads threads{runtime};
  MappedMemory mapped_memory;

  std::mutex mutex;  ///< Guards the public members below, while script threads may run.
  Generators generators;
  std::vector<ExitHandler> exit_handlers;                         ///< Each is charged `exit_handler_bytes`.
  std::map<std::string, std::optional<std::string>> environment;  ///< What the script has set or unset.
  std::map<runtime::Address, pid_t> commands;  ///< By the streams that `popen` gave for them.

 private:
  std::mutex objects_mutex_;
  std::map<std::string, runtime::Pointer, std::less<>> static_objects_;
  std::map<std::string, runtime::Pointer, std::less<>> strings_;
};

inline State& state_of(const runtime::Call& call) {
  return static_cast<State&>(*call.thread->runtime().library);
}

}  // namespace accsh::stdlib
