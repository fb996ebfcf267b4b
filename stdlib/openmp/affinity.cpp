// The calls of <omp.h> about where threads run. accsh binds none, so there are no places.
#include <fmt/ranges.h>
#include <sched.h>
#include <unistd.h>
#include <array>
#include <cctype>

#include "stdlib/openmp/parts.hpp"

namespace accsh::stdlib::openmp {
namespace {

std::string usable_processors() {
  cpu_set_t set{};
  sched_getaffinity(0, sizeof set, &set);
  std::vector<int> numbers;
  for (int k = 0; k < CPU_SETSIZE; ++k) {
    if (CPU_ISSET(k, &set)) numbers.push_back(k);
  }
  return fmt::format("{}", fmt::join(numbers, ","));
}

std::string affinity_field(const Call& call, std::string_view name) {
  const runtime::Seat& seat = seat_of(call);
  const bool may_look = state_of(call).options.allow_environment;
  const auto is = [&](std::string_view letter, std::string_view word) {
    return name == letter || name == word;
  };
  if (is("t", "team_num")) return std::to_string(seat.team_number);
  if (is("T", "num_teams")) return std::to_string(seat.teams);
  if (is("L", "nesting_level")) return std::to_string(seat.level);
  if (is("n", "thread_num")) return std::to_string(seat.number);
  if (is("N", "num_threads")) return std::to_string(seat.size);
  if (is("a", "ancestor_tnum")) return std::to_string(seat.outer != nullptr ? seat.outer->number : -1);
  if (may_look && is("P", "process_id")) return std::to_string(getpid());
  if (may_look && is("i", "native_thread_id")) return std::to_string(gettid());
  if (may_look && is("A", "thread_affinity")) return usable_processors();
  std::array<char, 256> host{};
  return may_look && is("H", "host") && gethostname(host.data(), host.size() - 1) == 0 ? host.data()
                                                                                       : "undefined";
}

std::string affinity_format(const Call& call, Pointer given) {
  if (!is_null(given) && !string_at(call, given).empty()) return copy_of_string(call, given);
  const std::scoped_lock lock(settings_of(call).mutex);
  return settings_of(call).affinity_format;
}

/// A field is `%[0][.][width]letter`, or has `{name}` for the letter.
std::string describe_thread(const Call& call, std::string_view format) {
  constexpr std::size_t widest_field = 1024;
  const auto accept = [&](char sign) { return format.starts_with(sign) && (format.remove_prefix(1), true); };
  std::string text;
  while (!format.empty()) {
    const char next = format.front();
    format.remove_prefix(1);
    if (next != '%' || accept('%')) {
      text += next;
      continue;
    }
    const bool has_zeros = accept('0'), is_right = accept('.');
    std::size_t width = 0;
    for (; !format.empty() && std::isdigit(static_cast<unsigned char>(format.front())) != 0;
         format.remove_prefix(1))
      width = std::min(10 * width + static_cast<std::size_t>(format.front() - '0'), widest_field);
    const std::string_view name = format.substr(0, accept('{') ? format.find('}') : 1);
    format.remove_prefix(name.size());
    if (name.size() > 1) accept('}');
    const std::string field = affinity_field(call, name),
                      padding(width - std::min(width, field.size()), has_zeros ? '0' : ' ');
    text += is_right ? padding + field : field + padding;
  }
  return text;
}

std::size_t give_text(const Call& call, Pointer buffer, std::size_t size, std::string_view text) {
  if (size != 0 && !is_null(buffer)) store_string(call, buffer, text.substr(0, size - 1));
  return text.size();
}

}  // namespace

void add_affinity(Table& table) {
  table.text(
      "omp_proc_bind_t omp_proc_bind_false omp_proc_bind_true omp_proc_bind_primary omp_proc_bind_master "
      "omp_proc_bind_close omp_proc_bind_spread",
      "typedef enum { omp_proc_bind_false, omp_proc_bind_true, omp_proc_bind_primary, omp_proc_bind_master = "
      "2, omp_proc_bind_close, omp_proc_bind_spread } omp_proc_bind_t;");
  table.define("omp_proc_bind_t omp_get_proc_bind(void) { return omp_proc_bind_false; }");
  table.define("int omp_get_num_places(void) { return 0; }");
  table.define("int omp_get_place_num(void) { return -1; }");
  table.define("int omp_get_place_num_procs(int place) { return 0; }");
  table.define("void omp_get_place_proc_ids(int place, int* numbers) {}");
  table.define("int omp_get_partition_num_places(void) { return 0; }");
  table.define("void omp_get_partition_place_nums(int* places) {}");

  table.host("void omp_set_affinity_format(const char*);", [](Call& call, Pointer format) {
    const std::scoped_lock lock(settings_of(call).mutex);
    settings_of(call).affinity_format = string_at(call, format);
  });
  table.host("size_t omp_get_affinity_format(char*, size_t);",
             [](Call& call, Pointer buffer, std::size_t size) {
               return give_text(call, buffer, size, affinity_format(call, null_pointer));
             });
  table.host("size_t omp_capture_affinity(char*, size_t, const char*);",
             [](Call& call, Pointer buffer, std::size_t size, Pointer format) {
               return give_text(call, buffer, size, describe_thread(call, affinity_format(call, format)));
             });
  table.define(R"(void omp_display_affinity(const char* format) {
  char line[omp_capture_affinity(0, 0, format) + 1];
  omp_capture_affinity(line, sizeof line, format);
  fprintf(stderr, "%s\n", line);
})");
  table.define(R"(void omp_display_env(int is_verbose) {
  fprintf(stderr, "OPENMP DISPLAY ENVIRONMENT BEGIN\n  _OPENMP = '%d'\n  OMP_NUM_THREADS = '%d'\n  OMP_THREAD_LIMIT = '%d'\n"
          "  OMP_NUM_TEAMS = '%d'\n  OMP_DEFAULT_DEVICE = '%d'\n  OMP_DYNAMIC = 'FALSE'\n  OMP_PROC_BIND = 'FALSE'\n"
          "  OMP_MAX_ACTIVE_LEVELS = '1'\n  OMP_CANCELLATION = 'FALSE'\nOPENMP DISPLAY ENVIRONMENT END\n",
          _OPENMP, omp_get_max_threads(), omp_get_thread_limit(), omp_get_max_teams(), omp_get_default_device());
})");
}

}  // namespace accsh::stdlib::openmp
