// Everything that MPI keeps for an engine between calls.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "runtime/thread.hpp"
#include "stdlib/mpi/buffer.hpp"
#include "stdlib/mpi/handles.hpp"

namespace accsh::stdlib::mpi {

class Operation;

struct Comm {
  Object object;
  Address handle = 0;
  Address handler = 0;  ///< Of errors.
  int rank = 0;
  int size = 0;

  [[nodiscard]] void* native() const { return object.get(); }
};

struct Datatype {
  Type layout;
  bool is_committed = false;
};

/// What an operation needs until it completes. The script may free its communicator and the rest before that.
struct Pending {
  std::array<std::optional<Buffer>, 2> buffers;
  std::vector<std::vector<int>> lists;  ///< Copies of counts and displacements.
  Comm comm;
  Object op;
  bool is_receive = false;  ///< Its status says how much has arrived.
};

struct Request {
  void* native = nullptr;  ///< Null while a persistent one is not active.
  Pending pending;
  std::function<void(Operation&)> start;  ///< Of a persistent one.
  bool is_awaited = false;                ///< A call that may complete it is under way.
};

/// A datatype as the script named it to a reduction with an operation of its own.
struct ReducedType {
  Address handle = 0;
  std::weak_ptr<const Layout> layout;  ///< The reduction's buffers keep it.
};

struct Job final : runtime::Attachment {
  enum class Stage : std::uint8_t { unstarted, running, finalized };

  std::atomic<Stage> stage = Stage::unstarted;
  const std::chrono::steady_clock::time_point epoch = std::chrono::steady_clock::now();

  /// Guards the rest. With `MPI_THREAD_MULTIPLE` it is let go while the library works.
  std::recursive_mutex mutex;
  Location started_at;
  int thread_level = 0;
  bool takes_device_memory = false;
  bool has_device_memory = false;  ///< The library has been given some.
  void* null_request = nullptr;

  StagingPool staging;
  Handles<Comm, Sort::comm> comms;
  Handles<Object, Sort::group> groups;
  Handles<Datatype, Sort::datatype> datatypes;
  Handles<Object, Sort::op> ops;
  Handles<Object, Sort::info> infos;
  Handles<Address, Sort::handler> handlers;  ///< Script functions; 0 for the predefined ones.
  Handles<Request, Sort::request> requests;
  std::deque<Request> orphans;    ///< Requests that were freed before they had completed, oldest first.
  std::vector<Address> reducers;  ///< The script functions that operations have been made of.
  std::map<void*, ReducedType>
      reduced_types;  ///< By the library's handle, which is all that a callback gets.

  /// The library keeps pointers in the buffer of `MPI_Bsend`, so it gets one that the script cannot reach.
  std::vector<std::byte> attached;
  Address attached_for = 0;
};

}  // namespace accsh::stdlib::mpi
