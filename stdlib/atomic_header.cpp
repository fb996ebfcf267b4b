// <stdatomic.h>, as macros for the builtins of sema/atomic_objects.hpp.
#include <fmt/core.h>

#include "stdlib/table.hpp"

namespace accsh::stdlib {
namespace {

std::string atomic_macros() {
  std::string lines = R"(#define ATOMIC_VAR_INIT(value) (value)
#define ATOMIC_FLAG_INIT {0}
#define kill_dependency(value) (value)
#define atomic_init(object, value) __atomic_store_n(object, value, __ATOMIC_RELAXED)
#define atomic_is_lock_free(object) __atomic_is_lock_free(sizeof *(object), object)
#define atomic_thread_fence(order) __atomic_thread_fence(order)
#define atomic_signal_fence(order) __atomic_signal_fence(order)
)";
  const auto add = [&](std::string_view name, std::string_view builtin, std::string_view parameters) {
    lines += fmt::format(
        "#define atomic_{0}({2}) __atomic_{1}({2}, __ATOMIC_SEQ_CST)\n"
        "#define atomic_{0}_explicit({2}, order) __atomic_{1}({2}, order)\n",
        name, builtin, parameters);
  };
  add("load", "load_n", "object");
  add("store", "store_n", "object, value");
  add("exchange", "exchange_n", "object, value");
  add("flag_test_and_set", "test_and_set", "object");
  add("flag_clear", "clear", "object");
  for (const char* name : {"fetch_add", "fetch_sub", "fetch_and", "fetch_or", "fetch_xor"})
    add(name, name, "object, value");
  for (const char* kind : {"strong", "weak"}) {
    lines += fmt::format(
        "#define atomic_compare_exchange_{0}(object, expected, value) "
        "__atomic_compare_exchange_n(object, expected, value, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)\n"
        "#define atomic_compare_exchange_{0}_explicit(object, expected, value, success, failure) "
        "__atomic_compare_exchange_n(object, expected, value, 0, success, failure)\n",
        kind);
  }
  for (const char* type :
       {"BOOL", "CHAR", "CHAR16_T", "CHAR32_T", "WCHAR_T", "SHORT", "INT", "LONG", "LLONG", "POINTER"})
    lines += fmt::format("#define ATOMIC_{}_LOCK_FREE 2\n", type);
  return lines;
}

}  // namespace

void add_atomic_header(Table& table) {
  static const std::string lines = atomic_macros();
  table.header("stdatomic.h", lines);
  table.text(
      "memory_order memory_order_relaxed memory_order_consume memory_order_acquire memory_order_release "
      "memory_order_acq_rel memory_order_seq_cst",
      "typedef enum { memory_order_relaxed, memory_order_consume, memory_order_acquire, "
      "memory_order_release, "
      "memory_order_acq_rel, memory_order_seq_cst } memory_order;");
  table.define("typedef struct { unsigned char __is_set; } atomic_flag;");

  constexpr std::string_view typedef_text = "typedef _Atomic $ atomic_@;";
  constexpr auto short_names =
      std::to_array<std::pair<std::string_view, std::string_view>>({{"_Bool", "bool"},
                                                                    {"signed char", "schar"},
                                                                    {"unsigned char", "uchar"},
                                                                    {"unsigned short", "ushort"},
                                                                    {"unsigned", "uint"},
                                                                    {"unsigned long", "ulong"},
                                                                    {"long long", "llong"},
                                                                    {"unsigned long long", "ullong"}});
  for (const auto& [type, name] : short_names) table.instance(typedef_text, type, name);
  for (const char* type :
       {"char", "short", "int", "long", "char16_t", "char32_t", "wchar_t", "size_t", "ptrdiff_t"})
    table.instance(typedef_text, type, type);
  for (const char* family : {"_least8", "_least16", "_least32", "_least64", "_fast8", "_fast16", "_fast32",
                             "_fast64", "ptr", "max"}) {
    for (const char* sign : {"", "u"})
      table.instance("typedef _Atomic @int$_t atomic_@int$_t;", family, sign);
  }
}

}  // namespace accsh::stdlib
