// Starting, completing and freeing requests.
#include <algorithm>
#include <array>
#include <memory_resource>
#include <optional>
#include <utility>

#include "stdlib/mpi/operation.hpp"

namespace accsh::stdlib::mpi {
namespace {

Request& request_of(Context& mpi, Address handle) {
  if (sort_of(handle) == Sort::request && handle != mpi.job.requests.null &&
      mpi.job.requests.find(handle) == nullptr) {
    Context::fail(err_request,
                  "is given a request that has completed or been freed; use no copy of its handle afterwards",
                  Kind::use_after_free);
  }
  Request& request = mpi.find(mpi.job.requests, handle);
  if (request.is_awaited)
    Context::fail(err_request, "is given a request twice, or one that another thread waits for");
  return request;
}

void deliver(Context& mpi, Pending& pending, const Status& status) {
  if (pending.is_receive && status.is_cancelled != 0) return;
  for (const std::optional<Buffer>& buffer : pending.buffers) {
    if (buffer) buffer->require_alive(mpi);
  }
  Operation::deliver(mpi, pending, status);
}

/// For a request that the library has completed and freed.
void conclude(Context& mpi, Request& request) {
  for (std::optional<Buffer>& buffer : request.pending.buffers) {
    if (buffer) buffer->let_go(mpi.call.thread->memory());
  }
  request.pending = {};
}

/// The requests that one call of the Wait or Test family is given.
class Awaited {
 public:
  Awaited(Context& mpi, int count, Pointer handles) : mpi_(mpi), handles_(handles) {
    readable(mpi.call, handles, Context::counted(count) * sizeof(Address));
    natives_.assign(static_cast<std::size_t>(count), mpi.job.null_request);
    statuses_.resize(std::max<std::size_t>(natives_.size(), 1));
    claims_.entries.resize(natives_.size());
    for (std::size_t index = 0; index < natives_.size(); ++index) {
      const auto handle = load<Address>(mpi.call, handles + index * sizeof(Address));
      if (handle == mpi.job.requests.null) continue;
      Request& request = request_of(mpi, handle);
      if (request.native == nullptr) continue;
      request.is_awaited = true;
      claims_.entries[index] = {handle, &request};
      natives_[index] = request.native;
    }
  }

  void** natives() { return natives_.data(); }
  Status* statuses() { return statuses_.data(); }

  /// Ends the request at `index` if the library has, and gives the script status number `place`.
  void settle(int index, int place, Pointer statuses) {
    const Status& status = statuses_[static_cast<std::size_t>(place)];
    if (index >= 0) end(static_cast<std::size_t>(index), status);
    if (!is_null(statuses)) mpi_.give(statuses + place * sizeof(Status), status);
  }

  void settle_all(Pointer statuses) {
    for (int index = 0; std::cmp_less(index, natives_.size()); ++index) settle(index, index, statuses);
  }

  /// After the requests are settled, so that a script that handles errors finds them as MPI says.
  void check(int code) {
    if (code == 0) return;
    // The library frees the other requests that have failed too.
    for (std::size_t index = 0; index < natives_.size(); ++index) end(index, {});
    if (code == err_in_status) {
      const auto failed = std::ranges::find_if(
          statuses_, [](const Status& status) { return status.error != 0 && status.error != err_pending; });
      if (failed != statuses_.end()) Context::fail_with(code, failed->error);
    }
    Context::check(code);
  }

 private:
  struct Claim {
    Address handle = 0;
    Request* request = nullptr;  ///< Null for one that is not active.
  };
  struct Claims {
    ~Claims() {
      for (const Claim& claim : entries) {
        if (claim.request != nullptr) claim.request->is_awaited = false;
      }
    }
    std::pmr::vector<Claim> entries;
  };

  void end(std::size_t index, const Status& status) {
    if (claims_.entries[index].request == nullptr || natives_[index] != mpi_.job.null_request) return;
    const auto [handle, request] = std::exchange(claims_.entries[index], {});
    request->is_awaited = false;
    if (!has_failure_) mpi_.blame(request->pending.comm.handle);
    has_failure_ |= status.error != 0;
    request->native = nullptr;  // First, as the delivery may fault.
    deliver(mpi_, request->pending, status);
    conclude(mpi_, *request);
    if (request->start) return;
    mpi_.job.requests.remove(handle);
    mpi_.give(handles_ + index * sizeof(Address), mpi_.job.requests.null);
  }

  Context& mpi_;
  Pointer handles_;
  bool has_failure_ = false;          ///< The first request that has failed decides whose handler is called.
  std::array<std::byte, 1024> room_;  ///< Enough for the halos of a grid, which then take no allocation.
  std::pmr::monotonic_buffer_resource arena_{room_.data(), room_.size()};
  std::pmr::vector<void*> natives_{&arena_};
  std::pmr::vector<Status> statuses_{&arena_};
  Claims claims_{std::pmr::vector<Claim>(&arena_)};
};

template <Name Function>
void complete_some(Context& mpi, int count, Pointer requests, Pointer done_count, Pointer indices,
                   Pointer statuses) {
  Awaited awaited(mpi, count, requests);
  std::vector<int> done(static_cast<std::size_t>(count) + 1);
  int number = 0;
  const int code = mpi.attempt<Function>(count, awaited.natives(), &number, done.data(), awaited.statuses());
  done.resize(static_cast<std::size_t>(std::max(number, 0)));
  for (int place = 0; const int index : done) awaited.settle(index, place++, statuses);
  mpi.give(done_count, number);
  mpi.give_list(indices, done);
  awaited.check(code);
}

void add_waits(Table& table) {
  add(table, "int MPI_Wait(MPI_Request*, MPI_Status*);", [](Context& mpi, Pointer request, Pointer status) {
    Awaited awaited(mpi, 1, request);
    const int code = mpi.attempt<"MPI_Wait">(awaited.natives(), awaited.statuses());
    awaited.settle_all(status);
    awaited.check(code);
  });
  add(table, "int MPI_Waitall(int, MPI_Request*, MPI_Status*);",
      [](Context& mpi, int count, Pointer requests, Pointer statuses) {
        Awaited awaited(mpi, count, requests);
        const int code = mpi.attempt<"MPI_Waitall">(count, awaited.natives(), awaited.statuses());
        awaited.settle_all(statuses);
        awaited.check(code);
      });
  add(table, "int MPI_Waitany(int, MPI_Request*, int*, MPI_Status*);",
      [](Context& mpi, int count, Pointer requests, Pointer which, Pointer status) {
        Awaited awaited(mpi, count, requests);
        int index = undefined;
        const int code = mpi.attempt<"MPI_Waitany">(count, awaited.natives(), &index, awaited.statuses());
        awaited.settle(index, 0, status);
        mpi.give(which, index);
        awaited.check(code);
      });
  add(table, "int MPI_Waitsome(int, MPI_Request*, int*, int*, MPI_Status*);",
      [](Context& mpi, int count, Pointer requests, Pointer done_count, Pointer indices, Pointer statuses) {
        complete_some<"MPI_Waitsome">(mpi, count, requests, done_count, indices, statuses);
      });
}

void add_tests(Table& table) {
  add(table, "int MPI_Test(MPI_Request*, int*, MPI_Status*);",
      [](Context& mpi, Pointer request, Pointer flag, Pointer status) {
        Awaited awaited(mpi, 1, request);
        int is_done = 0;
        const int code = mpi.attempt<"MPI_Test">(awaited.natives(), &is_done, awaited.statuses());
        if (is_done != 0) awaited.settle_all(status);
        mpi.give(flag, is_done);
        awaited.check(code);
      });
  add(table, "int MPI_Testall(int, MPI_Request*, int*, MPI_Status*);",
      [](Context& mpi, int count, Pointer requests, Pointer flag, Pointer statuses) {
        Awaited awaited(mpi, count, requests);
        int is_done = 0;
        const int code = mpi.attempt<"MPI_Testall">(count, awaited.natives(), &is_done, awaited.statuses());
        if (is_done != 0) awaited.settle_all(statuses);
        mpi.give(flag, is_done);
        awaited.check(code);
      });
  add(table, "int MPI_Testany(int, MPI_Request*, int*, int*, MPI_Status*);",
      [](Context& mpi, int count, Pointer requests, Pointer which, Pointer flag, Pointer status) {
        Awaited awaited(mpi, count, requests);
        int index = undefined, is_done = 0;
        const int code =
            mpi.attempt<"MPI_Testany">(count, awaited.natives(), &index, &is_done, awaited.statuses());
        if (is_done != 0) awaited.settle(index, 0, status);
        mpi.give(which, index);
        mpi.give(flag, is_done);
        awaited.check(code);
      });
  add(table, "int MPI_Testsome(int, MPI_Request*, int*, int*, MPI_Status*);",
      [](Context& mpi, int count, Pointer requests, Pointer done_count, Pointer indices, Pointer statuses) {
        complete_some<"MPI_Testsome">(mpi, count, requests, done_count, indices, statuses);
      });
}

void start(Context& mpi, Pointer handle) {
  Request& request = request_of(mpi, load<Address>(mpi.call, handle));
  if (!request.start)
    Context::fail(err_request,
                  "is given a request that is not persistent; make it with MPI_Send_init or MPI_Recv_init");
  if (request.native != nullptr)
    Context::fail(err_request, "is given a request that is still active; wait for it first");
  Operation operation(mpi, Operation::Form::immediate);
  request.start(operation);
  operation.continue_in(request);
}

/// Its status, if it has completed.
std::optional<Status> test(Context& mpi, Request& request) {
  int is_done = 0;
  mpi.blame(request.pending.comm.handle);
  const auto status = mpi.ask<"MPI_Test", Status>(&request.native, &is_done);
  return is_done != 0 ? std::optional(status) : std::nullopt;
}

/// The library would not say when it has done with the buffer of a freed request, so accsh keeps the request.
/// The script may learn of its end in some other way, so from now on all its data counts as delivered.
void orphan(Context& mpi, Request request) {
  Pending& pending = mpi.job.orphans.emplace_back(std::move(request)).pending;
  for (const std::optional<Buffer>& buffer : pending.buffers) {
    if (!buffer || !buffer->awaits_upload()) continue;
    throw Fault(Kind::unsupported, mpi.call.site->where,
                "'{}' is given an unfinished receive into device memory, whose data could never arrive; "
                "wait for it",
                mpi.call.site->name);
  }
  deliver(mpi, pending, {.bytes = unlimited});
}

void conclude_orphans(Context& mpi) {
  // Another thread may come here while the library tests, so the oldest is out of the list for that time.
  for (std::deque<Request>& orphans = mpi.job.orphans; !orphans.empty();) {
    Request oldest = std::move(orphans.front());
    orphans.pop_front();
    if (!test(mpi, oldest)) return orphans.push_back(std::move(oldest));
    conclude(mpi, oldest);
  }
}

void free_request(Context& mpi, Pointer cell) {
  const auto handle = load<Address>(mpi.call, cell);
  Request request = std::move(request_of(mpi, handle));
  mpi.job.requests.remove(handle);
  mpi.give(cell, mpi.job.requests.null);
  if (request.native == nullptr) return;
  if (const std::optional<Status> status = test(mpi, request)) {
    deliver(mpi, request.pending, *status);
    conclude(mpi, request);
  } else {
    orphan(mpi, std::move(request));
  }
  conclude_orphans(mpi);
}

}  // namespace

void add_requests(Table& table) {
  add_waits(table);
  add_tests(table);
  add(table, "int MPI_Start(MPI_Request*);", [](Context& mpi, Pointer request) { start(mpi, request); });
  add(table, "int MPI_Startall(int, MPI_Request*);", [](Context& mpi, int count, Pointer requests) {
    for (int index = 0; index < Context::counted(count); ++index)
      start(mpi, requests + index * sizeof(Address));
  });
  add(table, "int MPI_Request_free(MPI_Request*);",
      [](Context& mpi, Pointer request) { free_request(mpi, request); });
  add(table, "int MPI_Cancel(MPI_Request*);", [](Context& mpi, Pointer handle) {
    void* request = request_of(mpi, load<Address>(mpi.call, handle)).native;
    if (request != nullptr) mpi.native<"MPI_Cancel">(&request);
  });
  table.define(R"(int MPI_Test_cancelled(const MPI_Status* status, int* flag) {
    *flag = status->__is_cancelled != 0;
    return 0;
  })");
}

}  // namespace accsh::stdlib::mpi
