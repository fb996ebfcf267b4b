// An engine that runs the jobs of the workload.
#pragma once

#include <fmt/core.h>

#include <string>

#include "engine/tooling.hpp"
#include "tests/failure/workload.hpp"

namespace accsh::testing {

class Trial {
 public:
  /// It may use files, as the kernel cache saves most of the time.
  Trial(Device device, const runtime::CudaDriver* driver)
      : engine_({.device = device,
                 .host = Host::interp,
                 .threads = 2,
                 .allow = {.files = true},
                 .on_output = [this](std::string_view text) { output_ += text; }},
                {.emulator = driver}) {}

  /// Gives what the job printed and returned, or the kind of the error, whose text goes to `report`.
  std::string run(const Job& job) {
    output_.clear();
    report.clear();
    try {
      if (!is_loaded_) evaluate(std::string(workload));
      is_loaded_ = true;
      evaluate(fmt::format(R"(printf("%ld", {}());)", job.function));
      return output_;
    } catch (const Error& error) {
      report = error.what();
      return error.kind();
    }
  }

  std::string report;

 private:
  void evaluate(std::string text) {
    const engine::Source source{"workload.acc", std::move(text)};
    engine_.finish(engine_.run({&source, 1}).value_or(0));
  }

  std::string output_;
  bool is_loaded_ = false;
  engine::Tooling engine_;
};

}  // namespace accsh::testing
