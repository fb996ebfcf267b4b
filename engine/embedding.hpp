// What stands behind the public `Engine`, and the C API: a session, and all that it shares with the host
// program.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "engine/callbacks.hpp"
#include "engine/variables.hpp"

namespace accsh::engine {

/// The error for a request of the host program's that cannot be met.
Error refusal(const Fault& fault);

/// The members are those of `Engine`, with types as data. They throw `Error`.
class Embedding {
 public:
  explicit Embedding(std::unique_ptr<Session> session);
  Embedding(const Embedding&) = delete;
  Embedding& operator=(const Embedding&) = delete;
  ~Embedding();

  /// Every use by the host program goes through one of these, which keeps the engine for as long as it lasts.
  class Use {
   public:
    explicit Use(Embedding& embedding);
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;
    ~Use() {
      if (--embedding_.uses_ == 0 && embedding_.is_discarded()) destroy(&embedding_);
    }
    Embedding* operator->() const { return &embedding_; }
    Embedding& operator*() const { return embedding_; }

   private:
    Embedding& embedding_;
  };

  /// Ends an engine: at once, or if one of its callbacks asks for this, when it has returned to the host
  /// program.
  static void discard(std::unique_ptr<Embedding> embedding) noexcept;

  [[nodiscard]] Session& session() { return *session_; }

  int eval(const Source& source);
  [[nodiscard]] bool contains(std::string_view name) const;
  std::shared_ptr<Handle> function(std::string_view name, detail::Signature signature);
  void call(Handle& handle, const View* arguments, Receiver result);
  Value call(Handle& handle, std::span<const Value> arguments);
  [[nodiscard]] std::vector<Prototype> functions() const;
  void evaluate(std::string_view expression, Passage passage, Receiver value);
  Value evaluate(std::string_view expression);
  void get(std::string_view name, Passage passage, Receiver value);
  void set(std::string_view name, Passage passage, View value);
  void bind(std::string_view name, Passage passage, View memory, std::span<const std::size_t> extents);
  void unbind(std::string_view name);
  void define(std::string_view name, detail::Signature signature, detail::Callback callback);
  void define_struct(std::string_view name, const detail::Type& type, std::vector<detail::Member> members);
  bool revoke(const void* object);
  void wait();

 private:
  /// Who has the engine.
  struct Turn {
    bool is_busy = false;               ///< The host program is inside one of the members.
    runtime::Thread* caller = nullptr;  ///< And then, if this is set, inside a function that it has defined.
  };
  class TurnScope;
  struct Invocation;

  /// Takes the value of an expression, which is in a variable that has its text for a name.
  using Reader = std::function<void(const ir::Variable& variable, runtime::Pointer object)>;

  [[nodiscard]] bool is_discarded() const { return *self_ == nullptr; }
  static void destroy(Embedding* embedding) noexcept;
  void change(std::string_view what, const std::function<void()>& action);
  void inspect(std::string_view what, const std::function<void()>& action);
  void settle();
  void resolve(Handle& handle);
  template <typename Code>
  std::optional<int> run(const Code& code);
  void compute(std::string_view expression, const Reader& reader);
  [[nodiscard]] runtime::Thread& current_thread() {
    return turn_.is_busy ? *turn_.caller : session_->thread();
  }
  void prepare(Handle& handle);
  void call(const Invocation& invocation);
  void invoke(runtime::Thread& thread, const Invocation& invocation);
  void end_loans(std::size_t kept);
  void call_host(runtime::Call& call);

  std::unique_ptr<Session> session_;
  std::shared_ptr<Embedding*> self_ = std::make_shared<Embedding*>(this);
  HostTypes types_;
  Loans loans_;
  Handles passed_;
  Border border_{*session_, loans_, passed_};
  Variables variables_;
  Callbacks callbacks_;
  /// One for each name and signature. A callback may drop the very `Function` that is being called.
  std::multimap<std::string, std::shared_ptr<Handle>, std::less<>> handles_;
  std::uint64_t edition_ = 1;  ///< Goes up with anything that may have changed the program or its bindings.
  std::uint64_t settled_edition_ = 1;
  std::function<void(runtime::Call&)> take_value_;  ///< Only while an expression is evaluated.
  Turn turn_;
  unsigned uses_ = 0;
  std::recursive_mutex team_mutex_;  ///< Lets one thread of a team at a time into the host program.
};

}  // namespace accsh::engine
