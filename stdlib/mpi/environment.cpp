// Starting and ending MPI, and what a program can ask of it.
#include <cstdio>
#include <cstdlib>

#include "runtime/offload.hpp"
#include "runtime/rank.hpp"
#include "stdlib/allocation.hpp"
#include "stdlib/mpi/context.hpp"
#include "stdlib/mpi/mpi.hpp"
#include "stdlib/state.hpp"

namespace accsh::stdlib::mpi {
namespace {

void require_library(const Call& call) {
  const Site& site = *call.site;
  if (!state_of(call).options.allow_native_libraries) {
    throw Fault(Kind::usage, site.where,
                "'{}' is refused in a sandbox; the host program must allow native libraries", site.name);
  }
  if (const std::string& missing = load_library(); !missing.empty()) {
    throw Fault(
        Kind::link, site.where,
        "'{}' needs Open MPI, which cannot be loaded ({}); install it (on Debian, openmpi-bin), or name its "
        "folder in LD_LIBRARY_PATH",
        site.name, missing);
  }
}

bool takes_device_memory(const Call& call) {
  const char* choice = std::getenv("ACCSH_MPI_BUFFERS");
  const std::string_view way = choice != nullptr ? choice : "";
  if (!way.empty() && way != "staged" && way != "direct")
    throw Fault(Kind::usage, call.site->where, "ACCSH_MPI_BUFFERS is '{}'; set it to staged or direct", way);
  if (!way.empty()) return way == "direct";
  return find_symbol("MPIX_Query_cuda_support") != nullptr && call_native<"MPIX_Query_cuda_support">() == 1;
}

/// Turns off the parts of Open MPI that do harm. The user's settings win.
void choose_components() {
  // Its vector code for reductions saturates sums of 8 and 16 bits, which must wrap.
  setenv("OMPI_MCA_op", "^avx", 0);
  // Where a receiver fetches a long message from another process itself, it copies all of it, even past
  // the end of a buffer that is too short. Messages through shared memory stop there.
  setenv("OMPI_MCA_btl_self_flags", "send,inplace", 0);
  setenv("OMPI_MCA_btl_vader_flags", "send,inplace", 0);
  setenv("OMPI_MCA_smsc", "^cma,knem,xpmem", 0);  // Version 5 takes this in place of the last.
}

Object object_of(const Predefined& entry) {
  return predefined(fmt::format("ompi_mpi_{}", entry.symbol).c_str());
}

void define_types(Job& job) {
  for (const Predefined& entry : predefined_types) {
    Layout layout{.native = object_of(entry)};
    std::int64_t lower_bound = 0, true_extent = 0;
    call_native<"MPI_Type_get_extent">(layout.native.get(), &lower_bound, &layout.extent);
    call_native<"MPI_Type_get_true_extent">(layout.native.get(), &lower_bound, &true_extent);
    call_native<"MPI_Type_size_x">(layout.native.get(), &layout.size);
    layout.span = {0, true_extent};
    if (entry.name == "SHORT_INT") {  // The only one with a gap inside.
      layout.parts = {{job.datatypes.find(short_type)->layout},
                      {job.datatypes.find(int_type)->layout, alignof(int)}};
      layout.is_one_run = false;
    }
    job.datatypes.add({std::make_shared<const Layout>(std::move(layout)), true});
  }
  job.datatypes.seal();
}

void define_handles(Job& job) {
  for (std::uint32_t slot = 1; const Predefined& entry : predefined_comms) {
    Comm comm{object_of(entry), handle_of(Sort::comm, slot++), errors_are_fatal};
    // Errors come back to accsh, which knows the script's line. New communicators inherit this.
    call_native<"MPI_Comm_set_errhandler">(comm.native(), symbol("ompi_mpi_errors_return"));
    call_native<"MPI_Comm_rank">(comm.native(), &comm.rank);
    call_native<"MPI_Comm_size">(comm.native(), &comm.size);
    job.comms.add(std::move(comm));
  }
  job.comms.seal();
  for (const Predefined& entry : predefined_groups) job.groups.add(object_of(entry));
  for (const Predefined& entry : predefined_ops) job.ops.add(object_of(entry));
  job.ops.seal();
  for (std::size_t count = 0; count < predefined_handlers.size(); ++count) job.handlers.add(0);
  define_types(job);
  job.null_request = symbol("ompi_request_null");
}

/// A process that cannot speak to its launcher takes itself for a job of one rank.
void require_whole_job(const Site& site, int launched) {
  int size = 0;
  call_native<"MPI_Comm_size">(symbol("ompi_mpi_comm_world"), &size);
  if (size != 1 || launched == 1) return;
  call_native<"MPI_Finalize">();
  throw Fault(
      Kind::link, site.where,
      "'{}' finds this process alone, though its launcher started {}; accsh uses Open MPI, so start it "
      "with Open MPI's mpirun, or with 'srun --mpi=pmix'",
      site.name, launched);
}

/// Gives the level of support for threads that it has got.
int start(const Call& call, int wanted_level) {
  const Site& site = *call.site;
  require_library(call);
  Job& job = job_of(call);
  const std::scoped_lock lock(job.mutex);
  int has_started = 0;
  call_native<"MPI_Initialized">(&has_started);
  if (has_started != 0)
    throw Fault(Kind::bad_call, site.where, "'{}' comes too late: MPI can start only once in a process",
                site.name);
  if (wanted_level < 0 || wanted_level > thread_multiple) {
    throw Fault(Kind::bad_call, site.where,
                "'{}' is given the level {}; pass one such as MPI_THREAD_FUNNELED", site.name, wanted_level);
  }

  // The library changes the environment, which no other thread may then be reading.
  call.thread->runtime().offload().finish_starting();
  const int launched = runtime::launched_rank().count;
  choose_components();
  if (call_native<"MPI_Init_thread">(nullptr, nullptr, wanted_level, &job.thread_level) != 0)
    throw Fault(Kind::link, site.where, "'{}' could not start Open MPI", site.name);
  require_whole_job(site, launched);
  // Another rank's fault may end this one at any time, and the lines of several should not mix.
  if (!call.thread->runtime().options().output) {
    std::fflush(stdout);
    std::setvbuf(stdout, nullptr, _IOLBF, 0);
  }
  define_handles(job);
  job.takes_device_memory = takes_device_memory(call);
  job.started_at = site.where;
  job.stage = Job::Stage::running;
  return job.thread_level;
}

void add_start_and_end(Table& table) {
  table.host("int MPI_Init(int*, char***);", [](Call& call, Pointer /*argc*/, Pointer /*argv*/) {
    start(call, 0);
    return 0;
  });
  table.host("int MPI_Init_thread(int*, char***, int, int*);",
             [](Call& call, Pointer /*argc*/, Pointer /*argv*/, int wanted, Pointer provided) {
               store(call, provided, start(call, wanted));
               return 0;
             });
  table.host("int MPI_Initialized(int*);", [](Call& call, Pointer flag) {
    store<int>(call, flag, job_of(call).stage != Job::Stage::unstarted ? 1 : 0);
    return 0;
  });
  table.host("int MPI_Finalized(int*);", [](Call& call, Pointer flag) {
    store<int>(call, flag, job_of(call).stage == Job::Stage::finalized ? 1 : 0);
    return 0;
  });
  add(table, "int MPI_Finalize(void);", [](Context& mpi) {
    state_of(mpi.call).streams.flush_all();
    mpi.job.stage = Job::Stage::finalized;
    mpi.native<"MPI_Finalize">();
  });
  add(table, "int MPI_Abort(MPI_Comm, int);", [](Context& mpi, Handle comm, int status) {
    state_of(mpi.call).streams.flush_all();
    mpi.native<"MPI_Abort">(mpi.comm(comm).native(), status);
  });
}

void add_job_queries(Table& table) {
  table.host("double MPI_Wtime(void);", [](Call& call) {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - job_of(call).epoch).count();
  });
  table.define("double MPI_Wtick(void) { return 1e-9; }");
  table.define(
      "int MPI_Get_version(int* version, int* subversion) { *version = 3; *subversion = 1; return 0; }");
  table.host("int MPI_Get_library_version(char*, int*);", [](Call& call, Pointer to, Pointer length) {
    require_library(call);
    NativeText text{};
    int native_length = 0;
    const int code = call_native<"MPI_Get_library_version">(text.data(), &native_length);
    give_text(call, to, length, text.data(), longest_text);
    return code;
  });
  add(table, "int MPI_Get_processor_name(char*, int*);", [](Context& mpi, Pointer to, Pointer length) {
    NativeText text{};
    mpi.ask<"MPI_Get_processor_name">(text.data());
    give_text(mpi.call, to, length, text.data(), longest_text);
  });
  add(table, "int MPI_Query_thread(int*);",
      [](Context& mpi, Pointer level) { mpi.give(level, mpi.job.thread_level); });
  add(table, "int MPI_Is_thread_main(int*);",
      [](Context& mpi, Pointer flag) { mpi.give(flag, mpi.ask<"MPI_Is_thread_main">()); });
  add(table, "int MPI_Alloc_mem(MPI_Aint, MPI_Info, void*);",
      [](Context& mpi, std::int64_t bytes, Handle /*hints*/, Pointer cell) {
        const Pointer block = allocate(mpi.call, static_cast<std::uint64_t>(bytes));
        if (is_null(block))
          Context::fail(err_no_mem, fmt::format("finds no memory for {} bytes", bytes), Kind::out_of_memory);
        store_pointer(mpi.call, cell, block);
      });
  table.define("int MPI_Free_mem(void* block) { free(block); return 0; }");
}

}  // namespace

std::unique_ptr<runtime::Attachment> make_job() { return std::make_unique<Job>(); }

void require_finalized(const runtime::Attachment& attachment) {
  const auto& job = static_cast<const Job&>(attachment);
  if (job.stage != Job::Stage::running) return;
  throw Fault(Kind::exit, job.started_at,
              "the program ends with MPI still running; call 'MPI_Finalize' before it ends");
}

void add_environment(Table& table) {
  add_start_and_end(table);
  add_job_queries(table);
}

}  // namespace accsh::stdlib::mpi
