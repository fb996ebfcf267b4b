#include "support/diagnostic.hpp"

#include <algorithm>
#include <array>

namespace accsh {
namespace {

std::string position(Location where, const Sources& sources) {
  if (!where) return "accsh";
  return fmt::format("{}:{}:{}", sources.file(where.file).name, where.line, where.column);
}

/// The line of `where` and a caret under it. A very long line is cut to the part around the caret.
std::string excerpt(Location where, const Sources& sources) {
  constexpr std::size_t reach = 120;
  if (!where) return {};
  std::string_view line = sources.line(where);
  std::size_t before = std::min<std::size_t>(where.column == 0 ? 0 : where.column - 1, line.size());
  if (before > reach) {
    line.remove_prefix(before - reach);
    before = reach;
  }
  line = line.substr(0, 2 * reach);
  if (line.empty()) return {};

  std::string shown(line);
  std::ranges::replace_if(shown, [](unsigned char c) { return c < ' ' && c != '\t'; }, '?');
  std::string indent;
  for (const char c : line.substr(0, before)) {
    const bool continues_character = (static_cast<unsigned char>(c) & 0xC0) == 0x80;
    if (!continues_character) indent += c == '\t' ? '\t' : ' ';
  }
  return fmt::format("{}\n{}^\n", shown, indent);
}

/// Edits, a swap of two neighbours counting as one, that turn `a` into `b`.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::vector<std::size_t>> cost(a.size() + 1, std::vector<std::size_t>(b.size() + 1));
  for (std::size_t i = 0; i <= a.size(); ++i) {
    for (std::size_t j = 0; j <= b.size(); ++j) {
      if (i == 0 || j == 0) {
        cost[i][j] = i + j;
        continue;
      }
      cost[i][j] = std::min(
          {cost[i - 1][j] + 1, cost[i][j - 1] + 1, cost[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
      }
    }
  }
  return cost[a.size()][b.size()];
}

}  // namespace

std::string_view spelling(Kind kind) {
  static constexpr std::array spellings{
#define X(name, text) std::string_view(text),
      ACCSH_KINDS(X)
#undef X
  };
  return spellings.at(static_cast<std::size_t>(kind));
}

void Diagnostics::add(Diagnostic diagnostic) {
  // Nobody reads more, and each costs a search here and one for its line.
  constexpr std::size_t most_warnings = 100;
  const std::size_t warnings = all_.size() - errors_;
  if (diagnostic.severity == Severity::warning && warnings >= most_warnings) {
    if (warnings > most_warnings) return;
    diagnostic = {Severity::warning, Kind::limit, diagnostic.where,
                  fmt::format("there are more than {} warnings; the rest are left out", most_warnings)};
  }
  const bool repeated = std::ranges::any_of(all_, [&](const Diagnostic& earlier) {
    return earlier.where == diagnostic.where && earlier.message == diagnostic.message;
  });
  if (repeated) return;
  if (diagnostic.severity == Severity::error) ++errors_;
  all_.push_back(std::move(diagnostic));
}

std::string render(const Diagnostic& diagnostic, const Sources& sources) {
  constexpr int most_macros = 6;
  std::string text =
      fmt::format("{}: {}: {} [{}]\n{}", position(diagnostic.where, sources),
                  diagnostic.severity == Severity::error ? "error" : "warning", diagnostic.message,
                  spelling(diagnostic.kind), excerpt(diagnostic.where, sources));
  const Expansion* use = sources.expansion(diagnostic.where.file, diagnostic.where.expansion);
  for (int shown = 0; use != nullptr && shown < most_macros; ++shown) {
    if (use->definition && !sources.file(use->definition.file).is_library) {
      text += fmt::format("{}: note: in the expansion of '{}'\n{}", position(use->definition, sources),
                          use->macro, excerpt(use->definition, sources));
    }
    use = sources.expansion(diagnostic.where.file, use->parent);
  }
  for (const Note& note : diagnostic.notes) {
    text += note.where ? fmt::format("{}: note: {}\n", position(note.where, sources), note.message)
                       : fmt::format("note: {}\n", note.message);
  }
  return text;
}

std::string did_you_mean(std::string_view name, std::span<const std::string_view> known) {
  constexpr std::size_t longest = 64;
  if (name.size() < 3 || name.size() > longest) return {};
  std::size_t best_distance = name.size() / 3 + 1;
  std::string_view best;
  for (const std::string_view candidate : known) {
    if (candidate.size() > longest) continue;
    const std::size_t distance = edit_distance(name, candidate);
    if (distance != 0 && distance < best_distance) {
      best_distance = distance;
      best = candidate;
    }
  }
  return best.empty() ? std::string() : fmt::format("; did you mean '{}'?", best);
}

}  // namespace accsh
