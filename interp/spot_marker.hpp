// Places the hot spots of a function while its bytecode is made, and weighs them.
#pragma once

#include <unordered_map>
#include <vector>

#include "interp/assembler.hpp"

namespace accsh::interp {

/// It emits nothing unless it `is_on`.
class SpotMarker {
 public:
  SpotMarker(Assembler& out, bool is_on) : out_(out), code_(out.code()), is_on_(is_on) {}

  void begin_function();

  /// Gives whether the code that returns `Code::result` is to follow.
  bool end_function();

  /// `end` and `step` are the registers of a `For`.
  void begin_loop(const ir::Stmt& loop, Register end = 0, Register step = 0);
  void count_turn();
  void end_body();
  void end_loop();

  void pass_label(const ir::Stmt& label, bool repeats);
  void pass_switch(const ir::Switch& choice);

  /// About how many instructions are run on the way here, those of loops that have ended aside.
  [[nodiscard]] std::int64_t path() const { return size() - skipped_; }

  /// The calls of the runtime around a launch take as long as many instructions.
  void pass_launch() { skipped_ -= 600; }
  /// After two branches that began at this `path`.
  void join(std::int64_t fork) { skipped_ += (path() - fork) / 2; }

 private:
  struct Open {
    HotSpot* spot;
    std::int64_t size, path;
  };

  [[nodiscard]] std::int64_t size() const { return static_cast<std::int64_t>(code_.instructions.size()); }
  HotSpot& open(const ir::Stmt* stmt);
  void close();

  Assembler& out_;
  Code& code_;
  bool is_on_;
  std::vector<Open> open_;
  std::int64_t skipped_ = 0;
  std::unordered_map<std::uint32_t, std::int64_t> case_paths_;
};

}  // namespace accsh::interp
