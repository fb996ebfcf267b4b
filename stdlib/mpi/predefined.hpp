// The predefined handles. Each list is in the order of their slots, for the header and for `MPI_Init` alike.
#pragma once

#include <array>
#include <string_view>

#include "stdlib/mpi/handles.hpp"

namespace accsh::stdlib::mpi {

struct Predefined {
  std::string_view name;    ///< After "MPI_".
  std::string_view symbol;  ///< After "ompi_mpi_".
};

constexpr auto predefined_comms =
    std::to_array<Predefined>({{"COMM_WORLD", "comm_world"}, {"COMM_SELF", "comm_self"}});
constexpr auto predefined_groups = std::to_array<Predefined>({{"GROUP_EMPTY", "group_empty"}});
constexpr auto predefined_handlers = std::to_array<Predefined>({{"ERRORS_ARE_FATAL"}, {"ERRORS_RETURN"}});

constexpr auto predefined_ops = std::to_array<Predefined>({{"MAX", "op_max"},
                                                           {"MIN", "op_min"},
                                                           {"SUM", "op_sum"},
                                                           {"PROD", "op_prod"},
                                                           {"LAND", "op_land"},
                                                           {"BAND", "op_band"},
                                                           {"LOR", "op_lor"},
                                                           {"BOR", "op_bor"},
                                                           {"LXOR", "op_lxor"},
                                                           {"BXOR", "op_bxor"},
                                                           {"MAXLOC", "op_maxloc"},
                                                           {"MINLOC", "op_minloc"}});

// Open MPI 4.1 orders its own unsigned long as signed, and its offset as unsigned, so their twins stand in.
// clang-format off
constexpr auto predefined_types = std::to_array<Predefined>({
    {"BYTE", "byte"}, {"SHORT", "short"}, {"INT", "int"}, {"SHORT_INT", "short_int"}, {"PACKED", "packed"},
    {"CHAR", "char"}, {"SIGNED_CHAR", "signed_char"}, {"UNSIGNED_CHAR", "unsigned_char"}, {"WCHAR", "wchar"},
    {"UNSIGNED_SHORT", "unsigned_short"}, {"UNSIGNED", "unsigned"}, {"LONG", "long"},
    {"UNSIGNED_LONG", "uint64_t"}, {"LONG_LONG_INT", "long_long_int"},
    {"UNSIGNED_LONG_LONG", "unsigned_long_long"}, {"FLOAT", "float"}, {"DOUBLE", "double"},
    {"LONG_DOUBLE", "long_double"}, {"C_BOOL", "c_bool"}, {"AINT", "aint"}, {"OFFSET", "int64_t"},
    {"COUNT", "count"}, {"INT8_T", "int8_t"}, {"INT16_T", "int16_t"}, {"INT32_T", "int32_t"},
    {"INT64_T", "int64_t"}, {"UINT8_T", "uint8_t"}, {"UINT16_T", "uint16_t"}, {"UINT32_T", "uint32_t"},
    {"UINT64_T", "uint64_t"}, {"C_FLOAT_COMPLEX", "c_float_complex"}, {"C_DOUBLE_COMPLEX", "c_double_complex"},
    {"C_LONG_DOUBLE_COMPLEX", "c_long_double_complex"}, {"FLOAT_INT", "float_int"}, {"DOUBLE_INT", "double_int"},
    {"LONG_DOUBLE_INT", "longdbl_int"}, {"LONG_INT", "long_int"}, {"2INT", "2int"}});
// clang-format on

constexpr Address comm_world = handle_of(Sort::comm, 1);
constexpr Address group_empty = handle_of(Sort::group, 1);
constexpr Address errors_are_fatal = handle_of(Sort::handler, 1);
constexpr Address byte_type = handle_of(Sort::datatype, 1);
constexpr Address short_type = handle_of(Sort::datatype, 2);
constexpr Address int_type = handle_of(Sort::datatype, 3);

}  // namespace accsh::stdlib::mpi
