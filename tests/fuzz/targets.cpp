// What libFuzzer calls. The environment variable ACCSH_FUZZ names the target; tools/fuzz.py runs them all.
// Any input may be refused, but none may crash, hang, leak or give an `internal` error.

#include <fmt/core.h>

#include <cstdlib>
#include <cstring>
#include <map>

#include "engine/session.hpp"
#include "grammar/reader.hpp"
#include "tests/fuzz/data_targets.hpp"
#include "tests/fuzz/mutator.hpp"

namespace accsh::fuzz {
namespace {

using namespace std::chrono_literals;

Options quiet(Device device) {
  const auto drop = [](std::string_view) {};
  return {.device = device,
          .threads = 2,
          .time_limit = 200ms,
          .memory_limit = 64 << 20,
          .device_memory_limit = 64 << 20,
          .on_output = drop,
          .on_error_output = drop,
          .on_warning = drop};
}

template <typename Action>
void tolerate_errors(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    if (error.kind() != "internal") return;
    fmt::print(stderr, "{}", error.what());
    std::abort();
  }
}

/// The preprocessor and the parser alone, as the REPL and as a file use them. The text can include itself.
void read(const std::string& text) {
  runtime::Runtime runtime;
  const stdlib::Library library(runtime, {});
  Sources sources;
  const auto read_file = [&](const std::string& path) {
    return path.ends_with("self.h") ? std::optional(text) : std::nullopt;
  };
  grammar::Reader reader(sources, library, {.read_file = read_file});
  Diagnostics diagnostics;
  const std::uint32_t file = sources.add("fuzz.acc", text);
  if (reader.read(file, diagnostics, grammar::Mode::repl).outcome == grammar::Outcome::incomplete)
    std::ignore = reader.read(file, diagnostics);
  for (const Diagnostic& diagnostic : diagnostics.all()) render(diagnostic, sources);
}

/// All stages up to the plan.
void compile(const std::string& text) {
  engine::Session session(quiet(Device::interp), {});
  const engine::Source source{"fuzz.acc", text};
  tolerate_errors([&] { session.compiler().compile({&source, 1}); });
}

/// Each line is a directive, and they stand before the loops of a nest in turn.
void compile_directives(const std::string& text) {
  std::string program = R"(struct S { int n; double* v; struct S* next; } s, *sp; int g[8];
int f(int k) { return g[k]; }
void test(int n, int m, float* restrict x, const float y[n], double** rows) {
  int i, j, k, sum = 0; double a[8][8], b[n], t = 0;
)";
  const std::string_view statements[] = {"for (i = 0; i < n; i++)",
                                         "for (j = 0; j < m; j++)",
                                         "for (k = 0; k < 8; k++) {",
                                         "sum += f(k);",
                                         "t = a[j][k] + y[i], x[i] = rows[i][j] * t + b[j] + s.v[i];",
                                         "}}"};
  std::string_view rest = text;
  for (const std::string_view statement : statements) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(rest.size(), line.size() + 1));
    program +=
        line.empty() ? fmt::format("{}\n", statement) : fmt::format("#pragma {}\n{}\n", line, statement);
  }
  compile(program);
}

/// Most run on the interpreter; the rest take the slower ways.
void run(const std::string& text) {
  const std::size_t way = text.size() % 16;
  engine::Tooling engine(quiet(way == 0 ? Device::cpu : Device::interp), {.finds_mistakes = way >= 13});
  const engine::Source source{"fuzz.acc", text};
  tolerate_errors([&] {
    if (way == 1) {
      engine.emit({&source, 1}, {});
    } else {
      engine.finish(engine.run({&source, 1}).value_or(0));
    }
  });
}

struct Target {
  void (*test)(const std::string&);
  unsigned byte_mutations;  ///< Of 8. The rest change tokens and lines.
};

const Target& target() {
  static const std::map<std::string, Target> targets{
      {"preprocessor", {read, 6}}, {"c", {compile, 3}},    {"directives", {compile_directives, 4}},
      {"programs", {run, 1}},      {"npy", {read_npy, 6}}, {"csv", {read_csv, 6}}};
  static const char* name = std::getenv("ACCSH_FUZZ");
  return targets.at(name != nullptr ? name : "programs");
}

}  // namespace
}  // namespace accsh::fuzz

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names.
extern "C" {
std::size_t LLVMFuzzerMutate(char* data, std::size_t size, std::size_t capacity);

int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  accsh::fuzz::target().test({data, size});
  return 0;
}

std::size_t LLVMFuzzerCustomMutator(char* data, std::size_t size, std::size_t capacity, unsigned seed) {
  std::minstd_rand random(seed);
  if (random() % 8 < accsh::fuzz::target().byte_mutations) return LLVMFuzzerMutate(data, size, capacity);
  return accsh::fuzz::mutate({data, size}, random).copy(data, capacity);
}
}
// NOLINTEND(readability-identifier-naming)
