// Macro expansion (C11 6.10.3).
//
// Each replacement under way is a frame on a stack. The macros of those frames are the hide set of the token
// on top, so a set costs one flag on each macro, and a name that is met while hidden is painted for good.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "grammar/context.hpp"

namespace accsh::grammar {

class Expander {
 public:
  using Tokens = std::vector<Token>;

  /// `source` gives the tokens that `next` expands.
  Expander(Context& context, Layer layer, std::function<Token()> source = {});
  Expander(const Expander&) = delete;
  Expander& operator=(const Expander&) = delete;
  ~Expander() { abandon(); }

  Token next();

  /// Expands `tokens` as if nothing followed them.
  Tokens expand(Tokens tokens) { return expand_alone(std::move(tokens), false); }

  /// The same, but leaves the operands of `defined` and `__has_include` as they are.
  Tokens expand_condition(Tokens tokens) { return expand_alone(std::move(tokens), true); }

  /// Makes `tokens` the next to be read.
  void insert(Tokens tokens) { frames_.push_back({std::move(tokens)}); }

  /// Drops the expansions under way, after a Fault.
  void abandon();

 private:
  struct Frame {
    Tokens tokens;
    Macro* macro = nullptr;
    bool is_last = false;  ///< Nothing is read past its end.
    std::size_t next = 0;
  };
  struct Use;

  Token next_unexpanded();
  void pop_frame();
  Tokens expand_alone(Tokens tokens, bool is_condition);
  void copy_operand(Tokens& out);
  bool enter(Macro& macro, const Token& name);
  std::vector<Tokens> read_arguments(const Macro& macro, const Token& name);
  void substitute(std::span<const Token> body, Use& use, Tokens& out);
  void substitute_operand(std::span<const Token> operand, bool is_pasted, Use& use, Tokens& out);
  const Tokens& expanded_argument(Use& use, std::size_t index);
  Token stringize(std::span<const Token> tokens, Location where);
  Token paste(const Token& left, const Token& right, Location where);
  Token computed_value(Macro::Form form, Location where);
  void charge(std::size_t tokens, Location where);

  Context& context_;
  Symbols& symbols_;
  Layer layer_;
  std::function<Token()> source_;
  std::vector<Frame> frames_;
  int nesting_ = 0;
  std::size_t tokens_of_use_ = 0;
};

}  // namespace accsh::grammar
