// The costs of embedding, against their targets. The exit status is 1 if one is missed.
//
//   embedding-figures [ROUNDS]      10,000 rounds of each test of memory by default
#include <unistd.h>

#include <accsh/accsh.hpp>
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>
#include <vector>

namespace {

using accsh::Device;
using accsh::Engine;

constexpr double no_target = 0;

/// The median, over 21 batches, of the seconds for one `action`.
template <typename Action>
double seconds_for(int batch, const Action& action) {
  std::vector<double> times;
  for (int round = 0; round < 21; ++round) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < batch; ++i) action();
    times.push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / batch);
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

double resident_mib() {
  double pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * static_cast<double>(sysconf(_SC_PAGESIZE)) / (1 << 20);
}

/// What the process gains over `rounds`, after a fifth as many have filled its caches and free lists.
template <typename Action>
double growth_mib(int rounds, const Action& action) {
  for (int round = 0; round < rounds / 5; ++round) action(round);
  const double before = resident_mib();
  for (int round = 0; round < rounds; ++round) action(round);
  return resident_mib() - before;
}

std::string version(int number) {
  return "double weight(int i) { return i * " + std::to_string(number) + R"(.0; }
    double total(void) {
      double sum = 0;
      #pragma acc parallel loop reduction(+:sum)
      for (int i = 0; i < 64; i++) sum += weight(i) * x[i];
      return sum;
    })";
}

class Report {
 public:
  void add(const char* what, double figure, const char* unit, double target) {
    const bool misses = target != no_target && figure >= target;
    std::printf("%-52s %8.2f %-3s", what, figure, unit);
    if (target != no_target) std::printf("  %s %g", misses ? "MISSES" : "under", target);
    std::printf("\n");
    std::fflush(stdout);
    has_missed_ |= misses;
  }

  [[nodiscard]] bool has_missed() const { return has_missed_; }

 private:
  bool has_missed_ = false;
};

void time_engines(Report& report) {
  const auto make = [] { return Engine({.device = Device::interp}); };
  report.add("a new engine on interp, made and destroyed", 1e3 * seconds_for(20, make), "ms", 1);
  report.add("the same, with a one-line script",
             1e3 * seconds_for(20, [&] { make().eval("int x = 6 * 7;"); }), "ms", 1);
}

void time_calls(Report& report) {
  Engine engine({.device = Device::cpu, .host = accsh::Host::native});
  engine.define("half", [](double x) { return x / 2; });
  engine.eval(R"(
    double add(double x, int n) { return x + n; }
    double first(const double* x) { return *x; }
    double through_host(double x) { return half(x); })");
  const auto add = engine.function<double(double, int)>("add");
  const auto first = engine.function<double(std::span<const double>)>("first");
  const auto through_host = engine.function<double(double)>("through_host");
  const std::vector<double> x(100, 0.1);
  const auto nanoseconds = [](const auto& call) { return 1e9 * seconds_for(100'000, call); };
  report.add("a call into a compiled function", nanoseconds([&] { add(0.1, 2); }), "ns", 50);
  report.add("the same, and back into a lambda", nanoseconds([&] { through_host(0.1); }), "ns", no_target);
  report.add("the same, with a span that is not bound", nanoseconds([&] { first(x); }), "ns", no_target);
}

void weigh(Report& report, int rounds, Device device, const std::string& name) {
  constexpr double flat_mib = 2;
  std::vector<double> x(64, 1);
  const auto load = [&](Engine& engine, int round) {
    engine.eval(version(round));
    if (engine.function<double()>("total")() != 2016.0 * round) throw std::logic_error("a wrong sum\n");
  };
  const auto make = [&] {
    Engine engine({.device = device});
    engine.bind("x", x);
    return engine;
  };
  const auto whole_life = [&](int round) {
    Engine engine = make();
    load(engine, round);
  };
  report.add(("growth over create, eval and destroy on " + name).c_str(), growth_mib(rounds, whole_life),
             "MiB", flat_mib);
  Engine engine = make();
  report.add(("growth over reloads on " + name).c_str(),
             growth_mib(rounds, [&](int round) { load(engine, round); }), "MiB", flat_mib);
}

}  // namespace

int main(int argc, char** argv) {
  const int rounds = argc > 1 ? static_cast<int>(std::strtol(argv[1], nullptr, 10)) : 10'000;
  Report report;
  try {
    time_engines(report);
    time_calls(report);
    weigh(report, rounds, Device::interp, "interp");
    weigh(report, rounds, Device::cpu, "cpu");
  } catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    return EXIT_FAILURE;
  }
  return report.has_missed() ? EXIT_FAILURE : EXIT_SUCCESS;
}
