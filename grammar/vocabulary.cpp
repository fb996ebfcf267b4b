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
    {"copy", variables, required, "always|alwaysin|alwaysout"},
    {"copyin", variables, required, "readonly|always|alwaysin"},
    {"copyout", variables, required, "zero|always|alwaysout"},
    {"create", variables, required, "zero"}, {"self", variables, optional}, {"reduction", reduction},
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
    {{"target data"}, true}, {{"single"}, true}, {{"master"}, true}, {{"atomic"}, true},
    {{"critical", words, optional}, true},
    {{"target enter data"}}, {{"target exit data"}}, {{"target update"}}, {{"barrier"}}, {{"taskwait"}},
    {{"begin declare target"}}, {{"end declare target"}}, {{"declare simd"}},
    {{"declare target", variables, optional}},
    {{"allocate", unsupported}}, {{"cancel", unsupported}}, {{"cancellation point", unsupported}},
    {{"declare mapper", unsupported}}, {{"declare reduction", unsupported}},
    {{"declare variant", unsupported}}, {{"depobj", unsupported}}, {{"flush", unsupported}},
    {{"masked", unsupported}}, {{"metadirective", unsupported}}, {{"ordered", unsupported}},
    {{"parallel masked", unsupported}}, {{"parallel master", unsupported}},
    {{"parallel sections", unsupported}}, {{"requires", unsupported}}, {{"scan", unsupported}},
    {{"scope", unsupported}}, {{"section", unsupported}}, {{"sections", unsupported}},
    {{"task", unsupported}}, {{"taskgroup", unsupported}}, {{"taskloop", unsupported}},
    {{"taskyield", unsupported}}, {{"threadprivate", unsupported}}, {{"tile", unsupported}},
    {{"unroll", unsupported}},
});

constexpr auto omp_clauses = std::to_array<ClauseForm>({
    {"nowait"}, {"read"}, {"write"}, {"update"}, {"capture"}, {"seq_cst"}, {"relaxed"}, {"acq_rel"},
    {"acquire"}, {"release"}, {"inbranch"}, {"notinbranch"},
    {"num_threads", values}, {"num_teams", values}, {"thread_limit", values}, {"device", values},
    {"collapse", values}, {"safelen", values}, {"simdlen", values}, {"hint", values},
   
    {"if", values, required, "parallel|simd|teams|target|target data|target enter data|target exit data|target update"},
    {"private", variables}, {"firstprivate", variables}, {"shared", variables}, {"to", variables},
    {"from", variables}, {"link", variables}, {"enter", variables}, {"is_device_ptr", variables},
    {"has_device_addr", variables}, {"use_device_ptr", variables}, {"use_device_addr", variables},
    {"uniform", variables}, {"nontemporal", variables}, {"copyprivate", variables},
    {"lastprivate", variables, required, "conditional"},
    {"map", variables, required, "to|from|tofrom|alloc|release|delete|always|close|present"},
    {"depend", variables, required, "in|out|inout"}, {"linear", stepped}, {"aligned", stepped},
    {"reduction", reduction},
    {"default", words}, {"proc_bind", words}, {"bind", words}, {"device_type", words},
    {"order", words, required, "reproducible|unconstrained"},
    {"defaultmap", words, required, "tofrom|to|from|alloc|firstprivate|none|default"},
    {"schedule", schedule, required, "monotonic|nonmonotonic|simd"}, {"dist_schedule", schedule},
    {"allocate", unsupported}, {"compare", unsupported}, {"copyin", unsupported},
    {"in_reduction", unsupported}, {"ordered", unsupported},
    {"task_reduction", unsupported}, {"uses_allocators", unsupported},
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

std::string_view current_spelling(Family family, std::string_view clause) {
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
