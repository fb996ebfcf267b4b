// A parallel reduction over the application's own vector, and an error caught across the library's edge.
#include <accsh/accsh.hpp>
#include <iostream>
#include <vector>

constexpr const char* source = R"(
  double norm(int n) {
    double sum = 0;
    #pragma acc parallel loop reduction(+:sum)
    for (int i = 0; i < n; i++) sum += x[i] * x[i];
    report(sum);
    return sqrt(sum);
  })";

// NOLINTNEXTLINE(bugprone-exception-escape): that fails the test, as it should.
int main() {
  const int n = 10'000;
  accsh::Engine engine;
  std::vector<float> x(n);
  engine.bind("x", std::span(x));
  engine.define("report", [](double v) { std::cout << v; });
  engine.eval(source);
  auto norm = engine.function<double(int)>("norm");

  x.assign(n, 3);
  const double length = norm(n);
  std::cout << ' ' << length;
  try {
    norm(n + 1);
  } catch (const accsh::Error& error) {
    std::cout << ' ' << error.kind() << ' ' << error.line() << '\n';
  }
}
