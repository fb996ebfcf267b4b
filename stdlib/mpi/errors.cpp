// The codes of errors, and their handlers.
#include "stdlib/mpi/context.hpp"

namespace accsh::stdlib::mpi {

void add_errors(Table& table) {
  add(table, "int MPI_Error_string(int, char*, int*);",
      [](Context& mpi, int code, Pointer to, Pointer length) {
        give_text(mpi.call, to, length, error_string(code), longest_text);
      });
  add(table, "int MPI_Error_class(int, int*);",
      [](Context& mpi, int code, Pointer result) { mpi.give(result, mpi.ask<"MPI_Error_class">(code)); });
  add(table, "int MPI_Comm_set_errhandler(MPI_Comm, MPI_Errhandler);",
      [](Context& mpi, Handle comm, Handle handler) {
        mpi.find(mpi.job.handlers, handler.address);
        mpi.find(mpi.job.comms, comm.address).handler = handler.address;
      });
  table.define(
      "int MPI_Errhandler_set(MPI_Comm comm, MPI_Errhandler handler) { return MPI_Comm_set_errhandler(comm, "
      "handler); }");
  add(table, "int MPI_Comm_get_errhandler(MPI_Comm, MPI_Errhandler*);",
      [](Context& mpi, Handle comm, Pointer handler) { mpi.give(handler, mpi.comm(comm).handler); });
  add(table, "int MPI_Comm_create_errhandler(MPI_Comm_errhandler_function*, MPI_Errhandler*);",
      [](Context& mpi, Pointer function, Pointer made) {
        mpi.give(made, mpi.job.handlers.add(mpi.keep_function(function)));
      });
  // The handler itself stays, as communicators may still have it.
  add(table, "int MPI_Errhandler_free(MPI_Errhandler*);", [](Context& mpi, Pointer handler) {
    mpi.find(mpi.job.handlers, load<Address>(mpi.call, handler));
    mpi.give(handler, mpi.job.handlers.null);
  });
}

}  // namespace accsh::stdlib::mpi
