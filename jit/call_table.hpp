// Where compiled code finds the compiled code of other functions, by name or through a pointer.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <vector>

#include "support/scalar.hpp"

namespace accsh::jit {

class CallTable {
 public:
  /// Both are zero until the function is compiled. The signature is set last.
  struct Target {
    std::uint64_t code = 0;
    const Signature* signature = nullptr;
  };

  /// What compiled code reads. It never moves.
  struct Head {
    Target* targets = nullptr;  ///< By the function's index.
    std::uint64_t count = 0;
  };

  [[nodiscard]] const Head& head() const { return head_; }

  /// Equal signatures have one address here.
  const Signature* intern(const Signature& signature) {
    return &signatures_.try_emplace({signature.result, signature.parameters}, signature).first->second;
  }

  void set(std::uint32_t function, std::uint64_t code, const Signature& signature) {
    std::atomic_ref(targets_[function].code).store(code, std::memory_order_release);
    std::atomic_ref(targets_[function].signature).store(intern(signature), std::memory_order_release);
  }

  // No script may be running during these.
  void clear(std::uint32_t function) { targets_[function] = {}; }
  void resize(std::size_t functions) {
    targets_.resize(functions);
    head_ = {targets_.data(), functions};
  }

 private:
  Head head_;
  std::vector<Target> targets_;
  std::map<std::pair<Scalar, std::vector<Scalar>>, Signature> signatures_;
};

}  // namespace accsh::jit
