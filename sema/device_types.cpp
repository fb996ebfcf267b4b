#include "sema/device_types.hpp"

#include <algorithm>

#include "sema/expressions.hpp"
#include "sema/words.hpp"
#include "support/device_type.hpp"

namespace accsh::sema {
namespace {

constexpr std::string_view device_specific =
    "async wait num_gangs num_workers vector_length collapse gang worker vector seq independent auto tile "
    "bind";

bool names(const Clause& clause, std::string_view words) {
  return std::ranges::any_of(clause.arguments,
                             [&](const grammar::Argument& each) { return has_word(words, each.word); });
}

/// Whether a clause for the device takes the place of a general one.
bool overrides(const Clause& specific, const Clause& general) {
  constexpr std::string_view modes = "seq independent auto";
  constexpr std::string_view levels = "gang worker vector";
  return specific.name == general.name || (has_word(modes, specific.name) && has_word(modes, general.name)) ||
         (specific.name == "seq" && has_word(levels, general.name)) ||
         (general.name == "seq" && has_word(levels, specific.name));
}

void check_skipped(Context& cx, const Clause& clause) {
  if (clause.name == "bind") return;
  for (const grammar::Argument& argument : clause.arguments) {
    if (!argument.expr) continue;
    cx.out().capture(
        [&] { lower_integer(cx, *argument.expr, fmt::format("the argument of '{}'", clause.name)); });
  }
}

Clauses for_device(Context& cx, const Clauses& clauses, std::string_view own_names) {
  const bool is_named = std::ranges::any_of(
      clauses, [&](const Clause* each) { return each->name == "device_type" && names(*each, own_names); });
  Clauses general;
  Clauses specific;
  const Clause* group = nullptr;
  for (const Clause* clause : clauses) {
    if (clause->name == "device_type") {
      group = clause;
    } else if (!group) {
      general.push_back(clause);
    } else if (!has_word(device_specific, clause->name)) {
      throw Fault(Kind::directive, clause->where,
                  "'{}' holds for every device, so it must come before 'device_type'", clause->name);
    } else if (names(*group, is_named ? own_names : "*")) {
      specific.push_back(clause);
    } else {
      check_skipped(cx, *clause);
    }
  }
  std::erase_if(general, [&](const Clause* clause) {
    return std::ranges::any_of(specific, [&](const Clause* other) { return overrides(*other, *clause); });
  });
  general.insert(general.end(), specific.begin(), specific.end());
  return general;
}

}  // namespace

Clauses for_this_device(Context& cx, const Clauses& clauses) {
  return for_device(cx, clauses, "nvidia acc_device_nvidia");
}

bool is_seq_on_host(Context& cx, const Clauses& clauses) {
  const auto is_promised = [](const Clauses& own) {
    return find_clause(own, "seq") == nullptr && find_clause(own, "auto") == nullptr;
  };
  return is_promised(for_this_device(cx, clauses)) &&
         !is_promised(for_device(cx, clauses, "host multicore acc_device_host acc_device_multicore"));
}

std::int64_t device_type_number(const grammar::Argument& word) {
  constexpr std::string_view prefix = "acc_device_";
  if (word.word == "*") return type_default;
  const std::string_view name = word.word.starts_with(prefix) ? word.word.substr(prefix.size()) : word.word;
  std::vector<std::string_view> known;
  for (const auto& [text, type] : device_types) {
    if (type < type_default) continue;
    if (text == name) return type;
    known.push_back(text);
  }
  throw Fault(Kind::directive, word.where, "'{}' is not a device type{}", word.word,
              did_you_mean(name, known))
      .note({}, "the types are default, host, multicore, not_host, nvidia and radeon");
}

}  // namespace accsh::sema
