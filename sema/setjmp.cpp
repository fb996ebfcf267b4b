#include "sema/setjmp.hpp"

#include "ir/build.hpp"
#include "ir/walk.hpp"

namespace accsh::sema {
namespace {

bool is_setjmp(const ir::Stmt& stmt) {
  const auto* call = stmt.as<ir::Call>();
  return call != nullptr && call->builtin != nullptr && call->builtin->name == "setjmp";
}

class SetjmpExpansion {
 public:
  SetjmpExpansion(Context& cx, ir::Function& function)
      : cx_(cx),
        function_(function),
        frame_(cx.program.arena.temporary(Scalar::i64)),
        jump_(cx.program.arena.temporary(Scalar::i64)),
        dispatch_(function.label_count++) {}

  void run() {
    expand(function_.body);

    const std::uint32_t start = function_.label_count++;
    const ir::Expr landing = ir::binary(ir::Op::shift_right, ir::read(jump_), ir::i64(32));
    const Location where = function_.where;
    const ir::Block prologue{
        {ir::Declare{frame_}, where},
        {ir::Declare{jump_}, where},
        {builtin_call("__accsh_new_jump_frame", frame_, {}, cx_.site(where, function_.name)), where},
        {ir::Goto{start}, where},
        {ir::Label{dispatch_}, where},
        {ir::Switch{landing, landings_, landings_.front().label}, where},
        {ir::Label{start}, where}};
    function_.body.insert(function_.body.begin(), prologue.begin(), prologue.end());
  }

 private:
  [[nodiscard]] ir::Call builtin_call(std::string_view name, ir::Variable* result,
                                      std::vector<ir::Expr> arguments, const Site* site) const {
    const ir::Builtin* builtin = cx_.library.find(name);
    return {.result = result,
            .builtin = builtin,
            .returns = builtin->signature.result,
            .arguments = std::move(arguments),
            .site = site};
  }

  void expand(ir::Block& block) {
    for (ir::Stmt& stmt : std::exchange(block, {})) {
      const auto* call = stmt.as<ir::Call>();
      if (is_setjmp(stmt)) {
        add_landing(*call, stmt.where, block);
      } else if (call != nullptr && call->builtin == nullptr) {
        add_guarded(*call, stmt.where, block);
      } else if (stmt.is<ir::Compute, ir::Data>()) {
        ir::walk(stmt, refuse_setjmp);  // No jump may enter or leave a construct.
        block.push_back(std::move(stmt));
      } else {
        ir::for_each_block(stmt, [&](ir::Block& inner) { expand(inner); });
        block.push_back(std::move(stmt));
      }
    }
  }

  static void refuse_setjmp(const ir::Stmt& stmt) {
    if (is_setjmp(stmt))
      throw Fault(Kind::unsupported, stmt.where,
                  "'setjmp' is not supported within a construct; move it to a function of its own");
  }

  void add_landing(const ir::Call& call, Location where, ir::Block& block) {
    const auto number = static_cast<std::int64_t>(landings_.size() + 1);
    landings_.push_back({number, number, function_.label_count++});
    block.emplace_back(builtin_call("__accsh_mark_jump", nullptr,
                                    {call.arguments.front(), ir::read(frame_), ir::i64(number)}, call.site),
                       where);
    block.emplace_back(ir::Assign{jump_, ir::i64(0)}, where);
    block.emplace_back(ir::Label{landings_.back().label}, where);
    if (call.result)
      block.emplace_back(ir::Assign{call.result, ir::convert(Scalar::i32, ir::read(jump_))}, where);
  }

  void add_guarded(const ir::Call& call, Location where, ir::Block& block) {
    ir::Variable* result = call.result ? cx_.program.arena.temporary(call.returns) : nullptr;
    if (result) block.emplace_back(ir::Declare{result}, where);

    std::vector<ir::Expr> arguments{call.function ? ir::function_pointer(call.function) : call.pointer,
                                    ir::read(frame_),
                                    ir::i32(static_cast<int>(result ? call.returns : Scalar::none)),
                                    result ? ir::address(result) : ir::number(Scalar::ptr, 0)};
    arguments.insert(arguments.end(), call.arguments.begin(), call.arguments.end());
    block.emplace_back(builtin_call("__accsh_guarded_call", jump_, std::move(arguments), call.site), where);
    block.emplace_back(ir::If{ir::read(jump_), {{ir::Goto{dispatch_}, where}}, {}}, where);
    if (result) block.emplace_back(ir::Assign{call.result, ir::read(result)}, where);
  }

  Context& cx_;
  ir::Function& function_;
  ir::Variable* frame_;  ///< Tells this call of the function from all others.
  ir::Variable*
      jump_;  ///< The number of a landing in its high half, and the value of `setjmp` in its low one.
  std::uint32_t dispatch_;
  std::vector<ir::Switch::Case> landings_;
};

}  // namespace

void expand_setjmp(Context& cx) {
  if (!cx.tables.library.names.contains("setjmp")) return;
  for (ir::Function* function : cx.pending.defined) {
    if (ir::any_stmt(function->body, is_setjmp)) cx.recover([&] { SetjmpExpansion(cx, *function).run(); });
  }
}

}  // namespace accsh::sema
