// A particle simulation whose force law is a script. Edit the script while this runs, and the next step uses
// it; save it with a mistake, and the last good law stays in force. The particles stay on the GPU throughout.
//
//   particles FORCE_SCRIPT [STEPS [PARTICLES]]
#include <accsh/accsh.hpp>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <vector>

namespace {

struct Vec {
  float x, y;
};

struct Particle {
  Vec at, velocity;
};

constexpr const char* integrator = R"(
#pragma acc enter data copyin(particles)

void step(float dt) {
  int n = sizeof particles / sizeof *particles;
  #pragma acc parallel loop present(particles)
  for (int i = 0; i < n; i++) {
    float ax = 0, ay = 0;
    #pragma acc loop reduction(+:ax, ay)
    for (int j = 0; j < n; j++) {
      float dx = particles[j].at.x - particles[i].at.x, dy = particles[j].at.y - particles[i].at.y;
      float r = sqrtf(dx * dx + dy * dy + 1e-2f), pull = force(r) / (r * n);
      ax += pull * dx;
      ay += pull * dy;
    }
    particles[i].velocity.x += dt * ax;
    particles[i].velocity.y += dt * ay;
  }
  #pragma acc parallel loop present(particles)
  for (int i = 0; i < n; i++) {
    particles[i].at.x += dt * particles[i].velocity.x;
    particles[i].at.y += dt * particles[i].velocity.y;
  }
}

void fetch(void) {
  #pragma acc update self(particles)
})";

/// Particles at rest on the unit circle.
std::vector<Particle> ring(std::size_t count) {
  std::vector<Particle> particles(count);
  for (std::size_t i = 0; i < count; ++i) {
    const float angle = 6.2831853F * static_cast<float>(i) / static_cast<float>(count);
    particles[i].at = {std::cos(angle), std::sin(angle)};
  }
  return particles;
}

double mean_radius(const std::vector<Particle>& particles) {
  double sum = 0;
  for (const Particle& particle : particles) sum += std::hypot(particle.at.x, particle.at.y);
  return sum / static_cast<double>(particles.size());
}

/// Evaluates a script again whenever it has been saved.
class Reloader {
 public:
  Reloader(accsh::Engine& engine, const std::filesystem::path& script) : engine_(engine), script_(script) {
    engine.eval_file(script);
    loaded_ = std::filesystem::last_write_time(script);
  }

  void poll() {
    std::error_code missing;  // For a moment, while an editor replaces the file.
    const auto saved = std::filesystem::last_write_time(script_, missing);
    if (missing || saved == loaded_) return;
    loaded_ = saved;
    try {
      engine_.eval_file(script_);
      std::puts("reloaded");
    } catch (const accsh::Error& error) {
      std::printf("%skeeping the last force law\n", error.what());
    }
  }

 private:
  accsh::Engine& engine_;
  std::filesystem::path script_;
  std::filesystem::file_time_type loaded_;
};

void simulate(const char* force_script, long steps, std::size_t count) {
  std::vector<Particle> particles = ring(count);

  accsh::Engine engine;
  engine.define_struct<Vec>("Vec", {{"x", &Vec::x}, {"y", &Vec::y}});
  engine.define_struct<Particle>("Particle", {{"at", &Particle::at}, {"velocity", &Particle::velocity}});
  engine.bind("particles", particles);
  Reloader force_law(engine, force_script);
  engine.eval(integrator, "integrator");

  const auto step = engine.function<void(float)>("step");
  const auto fetch = engine.function<void()>("fetch");
  for (long done = 1; done <= steps; ++done) {
    force_law.poll();
    step(1e-3F);
    if (done % 100 != 0) continue;
    fetch();
    std::printf("step %ld: mean radius %.4f\n", done, mean_radius(particles));
    std::fflush(stdout);
  }
}

}  // namespace

int main(int argc, char** argv) {
  const long steps = argc > 2 ? std::strtol(argv[2], nullptr, 10) : 100'000;
  const long count = argc > 3 ? std::strtol(argv[3], nullptr, 10) : 4096;
  if (argc < 2 || steps < 1 || count < 1) {
    std::fputs("usage: particles FORCE_SCRIPT [STEPS [PARTICLES]]\n", stderr);
    return EXIT_FAILURE;
  }
  try {
    simulate(argv[1], steps, static_cast<std::size_t>(count));
  } catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    return EXIT_FAILURE;
  }
}
