#include "sema/openmp/combined.hpp"

#include <algorithm>
#include <array>

#include "sema/openmp/directives.hpp"
#include "sema/openmp/reductions.hpp"
#include "sema/openmp/variants.hpp"
#include "sema/statements.hpp"

namespace accsh::sema {
namespace {

struct Leaf {
  std::string_view name, clauses;
};

/// The words that combined directives are made of, outermost first.
constexpr auto leaves = std::to_array<Leaf>({
    {"target",
     "if device private firstprivate map is_device_ptr has_device_addr defaultmap nowait depend "
     "thread_limit in_reduction allocate uses_allocators"},
    {"teams", "num_teams thread_limit default private firstprivate shared reduction allocate"},
    {"distribute", "private firstprivate lastprivate collapse dist_schedule order allocate"},
    {"parallel", "if num_threads default private firstprivate shared reduction proc_bind copyin allocate"},
    {"master", ""},
    {"masked", "filter"},
    {"sections", "private firstprivate lastprivate reduction nowait allocate"},
    {"for",
     "private firstprivate lastprivate linear reduction schedule collapse nowait order ordered allocate"},
    {"taskloop",
     "if final untied mergeable priority default private firstprivate lastprivate shared reduction "
     "in_reduction grainsize num_tasks collapse nogroup allocate"},
    {"simd", "if safelen simdlen linear aligned nontemporal private lastprivate reduction collapse order"},
    {"loop", "bind collapse order private lastprivate reduction"},
});

std::size_t rank_of(std::string_view leaf) {
  return static_cast<std::size_t>(std::ranges::find(leaves, leaf, &Leaf::name) - leaves.begin());
}

bool can_be_one(Context& cx, std::string_view name, const Clauses& clauses) {
  if (has_word(name, "master") || has_word(name, "masked") || has_word(name, "taskloop")) return false;
  const std::vector<std::string_view> words = words_of(name);
  if (words.size() == 1 || words.front() == "target" || cx.frame->openmp.in_target) return true;
  const auto needs_code = [&](const Clause* clause) {
    return clause->name == "copyin" || has_modifier(*clause, "task") || has_declared_operator(cx, *clause);
  };
  return words.front() != "teams" &&
         (words.front() != "parallel" || std::ranges::none_of(clauses, needs_code));
}

/// The directive that is all of the construct's body, if it could go on with its name.
std::optional<grammar::DirectiveStmt> continuation_of(Context& cx, const Construct& construct) {
  const auto* written =
      construct.is_loop() ? nullptr : std::get_if<grammar::DirectiveStmt>(&unwrapped(*construct.body).node);
  if (!written || written->directive->family != grammar::Family::omp) return std::nullopt;
  const Directive* inner = written->directive;
  if (inner->name == "metadirective")
    inner = settled_variant(cx, *inner, cx.frame->openmp.constructs + construct.name);
  // Every thread of a team runs all of a `simd` loop.
  if (!inner || (inner->name == "simd" && construct.has("parallel"))) return std::nullopt;
  const std::size_t rank = rank_of(words_of(inner->name).front());
  if (rank == leaves.size() || rank <= rank_of(words_of(construct.name).back())) return std::nullopt;
  Clauses all = construct.clauses;
  for (const Clause& clause : inner->clauses) all.push_back(&clause);
  if (!can_be_one(cx, fmt::format("{} {}", construct.name, inner->name), all)) return std::nullopt;
  return grammar::DirectiveStmt{inner, written->body};
}

}  // namespace

std::string allowed_on(std::string_view directive) {
  std::string allowed;
  for (const std::string_view leaf : words_of(directive)) {
    for (const std::string_view clause : words_of(leaves.at(rank_of(leaf)).clauses)) {
      if (!has_word(allowed, clause)) allowed += fmt::format("{}{}", allowed.empty() ? "" : " ", clause);
    }
  }
  return allowed;
}

Construct::Construct(Context& cx, const grammar::DirectiveStmt& stmt) : directive(*stmt.directive) {
  for (std::optional next = stmt; next; next = continuation_of(cx, *this)) {
    const Clauses own = checked_clauses(*next->directive, allowed_on(next->directive->name));
    for (const std::string_view word : words_of(next->directive->name)) {
      is_sections |= word == "sections";
      name += fmt::format(" {}", word == "sections" ? "for" : word);
    }
    clauses.insert(clauses.end(), own.begin(), own.end());
    if (has("parallel") || has("for"))
      clauses_of_threads.insert(clauses_of_threads.end(), own.begin(), own.end());
    body = next->body;
  }
}

bool lower_in_parts(Context& cx, const grammar::DirectiveStmt& stmt) {
  const Directive& whole = *stmt.directive;
  const Clauses clauses = checked_clauses(whole, allowed_on(whole.name));
  if (can_be_one(cx, whole.name, clauses)) return false;

  const std::string_view first = words_of(whole.name).front(), rest = whole.name.substr(first.size() + 1);
  const std::string of_first = allowed_on(first), of_rest = allowed_on(rest);
  std::vector<Clause> outer, inner;
  for (const Clause* clause : clauses) {
    const std::string_view label = clause->name == "if" ? only_argument(*clause).label : "";
    const bool is_inner = has_word(of_rest, clause->name) && label != first;
    if (is_inner) inner.push_back(*clause);
    if (!is_inner || (clause->name == "if" && label.empty() && has_word(of_first, "if"))) {
      outer.push_back(*clause);
    } else if (has_word("firstprivate lastprivate linear reduction in_reduction", clause->name) &&
               has_word(of_first, "shared")) {
      outer.push_back({.where = clause->where, .name = "shared", .arguments = clause->arguments});
    }
  }
  const Directive outer_directive{whole.where, whole.family, first, nullptr, outer},
      inner_directive{whole.where, whole.family, rest, nullptr, inner};
  const grammar::Stmt inner_stmt{whole.where, grammar::DirectiveStmt{&inner_directive, stmt.body},
                                 cx.may_contract};
  lower_openmp(cx, {&outer_directive, &inner_stmt});
  return true;
}

}  // namespace accsh::sema
