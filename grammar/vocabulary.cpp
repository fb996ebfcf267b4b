#include "grammar/vocabulary.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace accsh::grammar {
namespace {

using enum Shape;
using enum Parentheses;

// clang-format off
constexpr auto acc_directives = std::to_array<DirectiveForm>({
    {{"parallel"}, true}, {{"serial"}, true}, {{"kernels"}, true}, {{"loop"}, true},
    {{"parallel loop"}, true}, {{"serial loop"}, true}, {{"kernels loop"}, true}, {{"data"}, true},
    {{"host_data"}, true}, {{"atomic"}, true},
    {{"enter data"}}, {{"exit data"}}, {{"update"}}, {{"declare"}}, {{"init"}}, {{"shutdown"}}, {{"set"}},
    {{"routine", values, optional}}, {{"wait", values, optional, "devnum|queues"}},
    {{"cache", variables, required, "readonly"}},
});

constexpr auto acc_clauses = std::to_array<ClauseForm>({
    {"seq"}, {"independent"}, {"auto"}, {"finalize"}, {"if_present"}, {"nohost"}, {"read"}, {"write"},
    {"update"}, {"capture"},
    {"if", values}, {"num_gangs", values}, {"num_workers", values}, {"vector_length", values},
    {"device_num", values}, {"default_async", values}, {"bind", values},
    {"async", values, optional}, {"wait", values, optional, "devnum|queues"},
    {"collapse", values, required, "force"}, {"gang", sizes, optional, "num|dim|static"},
    {"worker", values, optional, "num"}, {"vector", values, optional, "length"}, {"tile", sizes},
    {"present", variables}, {"no_create", variables}, {"deviceptr", variables},
    {"attach", variables}, {"detach", variables}, {"delete", variables}, {"private", variables},
    {"firstprivate", variables}, {"use_device", variables}, {"device_resident", variables},
    {"link", variables}, {"host", variables}, {"device", variables},
    {"copy", variables, required, "always|alwaysin|alwaysout|capture"},
    {"copyin", variables, required, "readonly|always|alwaysin|capture"},
    {"copyout", variables, required, "zero|always|alwaysout|capture"},
    {"create", variables, required, "zero|capture"}, {"self", variables, optional}, {"reduction", reduction},
    {"default", words}, {"device_type", words},
});

constexpr auto omp_directives = std::to_array<DirectiveForm>({
    {{"for"}, true}, {{"for simd"}, true}, {{"simd"}, true}, {{"loop"}, true}, {{"parallel"}, true},
    {{"parallel for"}, true}, {{"parallel for simd"}, true}, {{"parallel loop"}, true},
    {{"distribute"}, true}, {{"distribute simd"}, true}, {{"distribute parallel for"}, true},
    {{"distribute parallel for simd"}, true},
    {{"teams"}, true}, {{"teams loop"}, true}, {{"teams distribute"}, true},
    {{"teams distribute simd"}, true}, {{"teams distribute parallel for"}, true},
    {{"teams distribute parallel for simd"}, true},
    {{"target"}, true}, {{"target simd"}, true}, {{"target parallel"}, true}, {{"target parallel for"}, true},
    {{"target parallel for simd"}, true}, {{"target parallel loop"}, true}, {{"target teams"}, true},
    {{"target teams loop"}, true}, {{"target teams distribute"}, true},
    {{"target teams distribute simd"}, true}, {{"target teams distribute parallel for"}, true},
    {{"target teams distribute parallel for simd"}, true},
    {{"sections"}, true}, {{"parallel sections"}, true}, {{"section"}},
    {{"master"}, true}, {{"parallel master"}, true}, {{"masked"}, true}, {{"parallel masked"}, true},
    {{"taskloop"}, true}, {{"master taskloop"}, true}, {{"parallel master taskloop"}, true},
    {{"masked taskloop"}, true}, {{"parallel masked taskloop"}, true},
    {{"taskloop simd"}, true}, {{"master taskloop simd"}, true}, {{"parallel master taskloop simd"}, true},
    {{"masked taskloop simd"}, true}, {{"parallel masked taskloop simd"}, true},
    {{"target data"}, true}, {{"single"}, true}, {{"scope"}, true}, {{"atomic"}, true}, {{"ordered"}, true},
    {{"critical", words, optional}, true}, {{"task"}, true}, {{"taskgroup"}, true}, {{"tile"}, true},
    {{"unroll"}, true}, {{"assume"}, true}, {{"dispatch"}, true}, {{"metadirective"}, true},
    {{"target enter data"}}, {{"target exit data"}}, {{"target update"}},
    {{"barrier"}}, {{"taskwait"}}, {{"taskyield"}}, {{"scan"}}, {{"cancel"}}, {{"cancellation point"}},
    {{"flush", variables, optional}}, {{"depobj", variables}}, {{"threadprivate", variables}},
    {{"allocate", variables}}, {{"requires"}}, {{"error"}}, {{"nothing"}},
    {{"assumes"}}, {{"begin assumes"}}, {{"end assumes"}},
    {{"begin declare target"}}, {{"end declare target"}}, {{"declare target", variables, optional}},
    {{"declare variant", values}}, {{"begin declare variant"}}, {{"end declare variant"}},
    {{"declare simd"}}, {{"declare mapper", mapper}}, {{"declare reduction", combiner}},
    {{"interop", unsupported}}, {{"begin metadirective", unsupported}}, {{"declare induction", unsupported}},
    {{"fuse", unsupported}}, {{"groupprivate", unsupported}}, {{"interchange", unsupported}},
    {{"reverse", unsupported}}, {{"split", unsupported}}, {{"stripe", unsupported}},
    {{"taskgraph", unsupported}}, {{"workdistribute", unsupported}},
});

constexpr auto omp_clauses = std::to_array<ClauseForm>({
    {"nowait"}, {"read"}, {"write"}, {"capture"}, {"compare"}, {"weak"},
    {"seq_cst"}, {"relaxed"}, {"acq_rel"}, {"acquire"}, {"release"}, {"inbranch"}, {"notinbranch"},
    {"untied"}, {"mergeable"}, {"nogroup"}, {"threads"}, {"simd"}, {"full"},
    {"parallel"}, {"for"}, {"sections"}, {"taskgroup"},
    {"no_openmp"}, {"no_openmp_routines"}, {"no_parallelism"},
    {"unified_address"}, {"unified_shared_memory"}, {"dynamic_allocators"},
    {"num_threads", values}, {"num_teams", stepped}, {"thread_limit", values},
    {"device", values, required, "device_num|ancestor"},
    {"collapse", values}, {"safelen", values}, {"simdlen", values}, {"hint", values}, {"filter", values},
    {"final", values}, {"priority", values}, {"detach", values}, {"sizes", values}, {"holds", values},
    {"message", values}, {"allocator", values}, {"align", values}, {"novariants", values}, {"nocontext", values},
    {"ordered", values, optional}, {"partial", values, optional}, {"indirect", values, optional},
    {"destroy", values, optional},
    {"grainsize", values, required, "strict"}, {"num_tasks", values, required, "strict"},
    {"if", values, required,
     "parallel|simd|teams|task|taskloop|cancel|target|target data|target enter data|target exit data|target update"},
    {"private", variables}, {"firstprivate", variables}, {"shared", variables}, {"copyin", variables},
    {"link", variables}, {"enter", variables}, {"inclusive", variables}, {"exclusive", variables},
    {"is_device_ptr", variables}, {"has_device_addr", variables},
    {"use_device_ptr", variables}, {"use_device_addr", variables},
    {"uniform", variables}, {"nontemporal", variables}, {"copyprivate", variables},
    {"lastprivate", variables, required, "conditional"},
    {"to", variables, required, "present|mapper()|iterator()"},
    {"from", variables, required, "present|mapper()|iterator()"},
    {"map", variables, required, "to|from|tofrom|alloc|release|delete|always|close|present|mapper()|iterator()"},
    {"depend", variables, required, "in|out|inout|mutexinoutset|inoutset|depobj|sink|source|iterator()"},
    {"doacross", variables, required, "sink|source"}, {"affinity", variables, required, "iterator()"},
    {"allocate", variables, required, "allocator()|align()"},
    {"adjust_args", variables, required, "nothing|need_device_ptr"},
    {"linear", stepped}, {"aligned", stepped}, {"uses_allocators", items},
    {"reduction", reduction, required, "default|inscan|task"}, {"in_reduction", reduction},
    {"task_reduction", reduction}, {"initializer", initializer},
    {"default", words}, {"proc_bind", words}, {"bind", words}, {"device_type", words}, {"fail", words},
    {"at", words}, {"severity", words}, {"atomic_default_mem_order", words}, {"update", words, optional},
    {"order", words, required, "reproducible|unconstrained"},
    {"defaultmap", words, required, "tofrom|to|from|alloc|firstprivate|none|default|present"},
    {"schedule", schedule, required, "monotonic|nonmonotonic|simd"}, {"dist_schedule", schedule},
    {"contains", directives}, {"absent", directives},
    {"match", selected}, {"when", chosen}, {"otherwise", variant, optional},
    {"reverse_offload", unsupported}, {"append_args", unsupported}, {"self_maps", unsupported},
    {"apply", unsupported}, {"induction", unsupported}, {"local", unsupported}, {"safesync", unsupported},
    {"threadset", unsupported}, {"transparent", unsupported},
});

constexpr auto old_acc_spellings = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"pcopy", "copy"}, {"present_or_copy", "copy"}, {"pcopyin", "copyin"}, {"present_or_copyin", "copyin"},
    {"pcopyout", "copyout"}, {"present_or_copyout", "copyout"},
    {"pcreate", "create"}, {"present_or_create", "create"}, {"dtype", "device_type"},
});
// clang-format on

}  // namespace

std::span<const DirectiveForm> directive_forms(Family family) {
  if (family == Family::acc) return acc_directives;
  return omp_directives;
}

std::span<const ClauseForm> clause_forms(Family family) {
  if (family == Family::acc) return acc_clauses;
  return omp_clauses;
}

std::string_view current_spelling(Family family, std::string_view directive, std::string_view clause) {
  if (directive == "metadirective" && clause == "default") return "otherwise";
  for (const auto& [old, current] : old_acc_spellings) {
    if (family == Family::acc && clause == old) return current;
  }
  return clause;
}

std::vector<std::string_view> prefixes_of(const ClauseForm& form) {
  std::vector<std::string_view> prefixes;
  for (std::size_t start = 0; start < form.prefixes.size();) {
    const std::size_t end = std::min(form.prefixes.find('|', start), form.prefixes.size());
    prefixes.push_back(form.prefixes.substr(start, end - start));
    start = end + 1;
  }
  return prefixes;
}

}  // namespace accsh::grammar
