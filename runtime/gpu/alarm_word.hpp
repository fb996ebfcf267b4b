// The engine's alarm, echoed in host memory that kernels can read.
#pragma once

#include <memory>

#include "runtime/alarm.hpp"
#include "runtime/gpu/card.hpp"
#include "runtime/value.hpp"

namespace accsh::runtime::gpu {

class AlarmWord {
 public:
  /// The card's context is current.
  AlarmWord(const Card& card, Alarm& alarm) : word_(allocate(card), Free{&card}), echo_(alarm, *word_) {}

  [[nodiscard]] Address address() const { return reinterpret_cast<Address>(word_.get()); }

 private:
  struct Free {
    void operator()(Alarm::Word* word) const {
      const Current current(*card);
      card->driver.free_host(word);
    }
    const Card* card;
  };

  static Alarm::Word* allocate(const Card& card) {
    void* memory = nullptr;
    card.check(card.driver.allocate_host(&memory, sizeof(Alarm::Word), cuda::host_mapped),
               "get pinned host memory");
    return new (memory) Alarm::Word(0);
  }

  std::unique_ptr<Alarm::Word, Free> word_;
  Alarm::Echo echo_;
};

}  // namespace accsh::runtime::gpu
