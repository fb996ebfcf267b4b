// The text of <mpi.h>, and the list of its parts.
#include <span>

#include "stdlib/mpi/context.hpp"
#include "stdlib/mpi/mpi.hpp"
#include "stdlib/mpi/predefined.hpp"

namespace accsh::stdlib::mpi {
namespace {

// The numbers are Open MPI's, so they pass between it and a script as they are.
constexpr std::string_view constants = R"(#include <stddef.h>
#define OPEN_MPI 1
#define MPI_VERSION 3
#define MPI_SUBVERSION 1
#define MPI_ANY_SOURCE (-1)
#define MPI_ANY_TAG (-1)
#define MPI_PROC_NULL (-2)
#define MPI_UNDEFINED (-32766)
#define MPI_BOTTOM ((void*)0)
#define MPI_IN_PLACE ((void*)1)
#define MPI_STATUS_IGNORE ((MPI_Status*)0)
#define MPI_STATUSES_IGNORE ((MPI_Status*)0)
#define MPI_WIN_NULL ((MPI_Win)0)
#define MPI_FILE_NULL ((MPI_File)0)
#define MPI_MESSAGE_NULL ((MPI_Message)0)
#define MPI_MAX_PROCESSOR_NAME 256
#define MPI_MAX_ERROR_STRING 256
#define MPI_MAX_LIBRARY_VERSION_STRING 256
#define MPI_MAX_OBJECT_NAME 64
#define MPI_BSEND_OVERHEAD 128
#define MPI_COMM_TYPE_SHARED 0
#define MPI_ERR_NO_MEM 39
#define MPI_ERR_LASTCODE 92
#define MPI_LONG_LONG MPI_LONG_LONG_INT
#define MPI_C_COMPLEX MPI_C_FLOAT_COMPLEX
#define MPI_INTEGER MPI_INT
#define MPI_REAL MPI_FLOAT
#define MPI_REAL8 MPI_DOUBLE
#define MPI_DOUBLE_PRECISION MPI_DOUBLE
#define MPI_COMPLEX MPI_C_FLOAT_COMPLEX
#define MPI_DOUBLE_COMPLEX MPI_C_DOUBLE_COMPLEX
)";

void add_numbers(std::string& text, int first, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) text += fmt::format("#define MPI_{} {}\n", name, first++);
}

void add_handles(std::string& text, Sort sort, std::string_view type, std::string_view null_name,
                 std::span<const Predefined> others = {}) {
  std::uint32_t slot = 0;
  const auto add = [&](std::string_view name) {
    text += fmt::format("#define MPI_{} ((MPI_{}){:#x})\n", name, type, handle_of(sort, slot++));
  };
  add(null_name);
  for (const Predefined& other : others) add(other.name);
}

std::string header_text() {
  std::string text(constants);
  add_numbers(text, 0, {"SUCCESS",      "ERR_BUFFER",   "ERR_COUNT",   "ERR_TYPE",      "ERR_TAG",
                        "ERR_COMM",     "ERR_RANK",     "ERR_REQUEST", "ERR_ROOT",      "ERR_GROUP",
                        "ERR_OP",       "ERR_TOPOLOGY", "ERR_DIMS",    "ERR_ARG",       "ERR_UNKNOWN",
                        "ERR_TRUNCATE", "ERR_OTHER",    "ERR_INTERN",  "ERR_IN_STATUS", "ERR_PENDING"});
  add_numbers(text, 0, {"THREAD_SINGLE", "THREAD_FUNNELED", "THREAD_SERIALIZED", "THREAD_MULTIPLE"});
  add_numbers(text, 0, {"IDENT", "CONGRUENT", "SIMILAR", "UNEQUAL"});
  add_numbers(text, 0,
              {"TAG_UB", "HOST", "IO", "WTIME_IS_GLOBAL", "APPNUM", "LASTUSEDCODE", "UNIVERSE_SIZE"});
  add_numbers(text, 0, {"ORDER_C", "ORDER_FORTRAN"});
  add_numbers(text, 1, {"CART", "GRAPH", "DIST_GRAPH"});
  add_handles(text, Sort::comm, "Comm", "COMM_NULL", predefined_comms);
  add_handles(text, Sort::group, "Group", "GROUP_NULL", predefined_groups);
  add_handles(text, Sort::datatype, "Datatype", "DATATYPE_NULL", predefined_types);
  add_handles(text, Sort::op, "Op", "OP_NULL", predefined_ops);
  add_handles(text, Sort::handler, "Errhandler", "ERRHANDLER_NULL", predefined_handlers);
  add_handles(text, Sort::request, "Request", "REQUEST_NULL");
  add_handles(text, Sort::info, "Info", "INFO_NULL");
  return text;
}

void add_types(Table& table) {
  table.define("typedef struct __mpi_comm* MPI_Comm;");
  table.define("typedef struct __mpi_group* MPI_Group;");
  table.define("typedef struct __mpi_datatype* MPI_Datatype;");
  table.define("typedef struct __mpi_op* MPI_Op;");
  table.define("typedef struct __mpi_request* MPI_Request;");
  table.define("typedef struct __mpi_errhandler* MPI_Errhandler;");
  table.define("typedef struct __mpi_info* MPI_Info;");
  table.define("typedef struct __mpi_win* MPI_Win;");
  table.define("typedef struct __mpi_file* MPI_File;");
  table.define("typedef struct __mpi_message* MPI_Message;");
  table.define("typedef struct __mpi_session* MPI_Session;");
  table.define("typedef int MPI_Fint;");
  table.define("typedef long MPI_Aint;");
  table.define("typedef long long MPI_Offset;");
  table.define("typedef long long MPI_Count;");
  table.define(
      "typedef struct { int MPI_SOURCE, MPI_TAG, MPI_ERROR, __is_cancelled; size_t __bytes; } MPI_Status;");
  table.text("MPI_User_function", "typedef void MPI_User_function(void*, void*, int*, MPI_Datatype*);");
  table.text("MPI_Comm_errhandler_function",
             "typedef void MPI_Comm_errhandler_function(MPI_Comm*, int*, ...);");
  table.text(
      "MPI_Win_errhandler_function MPI_File_errhandler_function",
      R"(typedef void MPI_Win_errhandler_function(MPI_Win*, int*, ...), MPI_File_errhandler_function(MPI_File*, int*, ...);)");
  table.text(
      "MPI_Comm_copy_attr_function MPI_Type_copy_attr_function MPI_Win_copy_attr_function MPI_Copy_function",
      R"(typedef int MPI_Comm_copy_attr_function(MPI_Comm, int, void*, void*, void*, int*),
        MPI_Type_copy_attr_function(MPI_Datatype, int, void*, void*, void*, int*),
        MPI_Win_copy_attr_function(MPI_Win, int, void*, void*, void*, int*),
        MPI_Copy_function(MPI_Comm, int, void*, void*, void*, int*);)");
  table.text(
      "MPI_Comm_delete_attr_function MPI_Type_delete_attr_function MPI_Win_delete_attr_function "
      "MPI_Delete_function",
      R"(typedef int MPI_Comm_delete_attr_function(MPI_Comm, int, void*, void*),
        MPI_Type_delete_attr_function(MPI_Datatype, int, void*, void*),
        MPI_Win_delete_attr_function(MPI_Win, int, void*, void*), MPI_Delete_function(MPI_Comm, int, void*, void*);)");
  table.text(
      "MPI_Grequest_query_function MPI_Grequest_free_function MPI_Grequest_cancel_function",
      R"(typedef int MPI_Grequest_query_function(void*, MPI_Status*), MPI_Grequest_free_function(void*),
        MPI_Grequest_cancel_function(void*, int);)");
  table.text("MPI_Datarep_extent_function MPI_Datarep_conversion_function",
             R"(typedef int MPI_Datarep_extent_function(MPI_Datatype, MPI_Aint*, void*),
        MPI_Datarep_conversion_function(void*, MPI_Datatype, int, void*, MPI_Offset, void*);)");
}

}  // namespace

void add_mpi(Table& table) {
  static const std::string text = header_text();
  table.strict_header("mpi.h", text);
  // Programs ask this before they pass device buffers, which always serve here.
  table.strict_header("mpi-ext.h", "#define MPIX_CUDA_AWARE_SUPPORT 1\n");
  table.define("int MPIX_Query_cuda_support(void) { return 1; }");
  table.refuse("MPI_", "with '#include <mpi.h>', accsh has the part of MPI that docs/mpi.md lists");
  for (const auto add_part : {add_types, add_environment, add_errors, add_point_to_point, add_requests,
                              add_collectives, add_reductions, add_user_operations, add_communicators,
                              add_groups, add_grids, add_datatypes, add_packing}) {
    add_part(table);
  }
  table.borrow_pointers(
      "MPI_Init MPI_Comm_rank MPI_Comm_size MPI_Bcast MPI_Reduce MPI_Allreduce MPI_Send MPI_Recv "
      "MPI_Sendrecv");
}

}  // namespace accsh::stdlib::mpi
