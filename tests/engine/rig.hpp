// An engine on each pairing of device and host, the emulated GPU and a real one among them.
#pragma once

#include <accsh/accsh.hpp>
#include <atomic>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "engine/tooling.hpp"
#include "tests/simt/emulator.hpp"

namespace accsh::testing {

struct Setup {
  std::string name;
  Device device;
  Host host;
  bool is_emulated = false;
};

inline std::vector<Setup> all_setups() {
  std::vector<Setup> setups{{"interp", Device::interp, Host::interp},
                            {"cpu", Device::cpu, Host::native},
                            {"emulated gpu", Device::gpu, Host::automatic, true}};
  try {
    const Engine probe({.device = Device::gpu});
  } catch (const Error&) {
    return setups;
  }
  setups.push_back({"gpu", Device::gpu, Host::automatic});
  return setups;
}

class Rig {
 public:
  explicit Rig(const Setup& setup, Options options = {})
      : engine_(complete(setup, std::move(options)),
                {.emulator = setup.is_emulated ? &simt::driver() : nullptr}) {}

  /// As `Engine::eval`, or with no text `eval_file`. Gives what the script printed.
  std::string run(const engine::Source& source) {
    output_.clear();
    engine_.finish(engine_.run({&source, 1}).value_or(0));
    return output_;
  }
  std::string eval(std::string text) { return run({"test.acc", std::move(text)}); }

  Error error_of(std::string text) {
    try {
      eval(std::move(text));
    } catch (const Error& error) {
      return error;
    }
    throw std::logic_error("the script was expected to fail");
  }

  [[nodiscard]] engine::Tooling& engine() { return engine_; }
  [[nodiscard]] const std::string& output() const { return output_; }
  [[nodiscard]] std::string take_warnings() { return std::exchange(warnings_, {}); }

  std::atomic<bool> has_printed = false;

 private:
  Options complete(const Setup& setup, Options options) {
    options.device = setup.device;
    options.host = setup.host;
    options.threads = 3;
    options.on_output = [this](std::string_view text) {
      output_ += text;
      has_printed = true;
    };
    options.on_warning = [this](std::string_view text) { warnings_ += text; };
    return options;
  }

  std::string output_;
  std::string warnings_;
  engine::Tooling engine_;
};

}  // namespace accsh::testing
