// The state that all parts of sema share. Each part is a set of functions that take it first.
#pragma once

#include <functional>
#include <list>
#include <map>
#include <optional>
#include <set>
#include <unordered_set>

#include "ir/native.hpp"
#include "sema/emitter.hpp"
#include "sema/jumps.hpp"
#include "sema/scopes.hpp"
#include "sema/type_table.hpp"
#include "support/diagnostic.hpp"

namespace accsh::sema {

/// Thrown in place of a Fault where the cause has been reported already.
struct Abandoned : std::exception {};

/// The `switch` that a `case` belongs to.
struct OpenSwitch {
  struct Range {
    std::uint64_t high = 0;
    Location where;
  };

  const Type* type = nullptr;
  Jumps::Region region = 0;
  std::vector<ir::Switch::Case> cases;
  std::map<std::uint64_t, Range> ranges;  ///< By their low ends, in an order that suits the type's sign.
  std::optional<std::uint32_t> default_label;
};

/// Where `break` and `continue` go.
struct Exits {
  bool in_loop = false;
  std::optional<std::uint32_t> switch_end;  ///< Set if a `switch` is nearer than any loop.
};

/// The OpenMP constructs around a statement.
struct OpenMpNest {
  bool in_target = false;
  bool in_kernel = false;  ///< In a target, or in a `parallel for` that may become a kernel on the host.
  bool in_team = false;    ///< Some construct has begun a `parallel` team.
  const grammar::Directive* divider = nullptr;  ///< The nearest whose body the team does not run as a whole.
  ir::Expr has_one_thread;  ///< i32, or null: where the clauses of a team in a kernel leave it one thread.
  ir::Expr has_one_team;    ///< The same for `num_teams`.
  bool in_league = false;   ///< In `teams` on the host.
  bool has_scan = false;    ///< The nearest loop has an `inscan` reduction.
  bool has_no_variants = false;  ///< In `dispatch novariants`.
  std::string constructs;        ///< Their names, from the nearest `target` inward.
  /// All threads of the team share what so many scopes declare, unless it is in `own`. A task shares that
  /// too.
  std::size_t shared_scopes = 0;
  std::vector<const ir::Variable*> own;
};

/// A member or an element that a clause has named. See sema/parts.hpp.
struct NamedPart {
  Site site;  ///< Its name is how the part is spelled.
  const ir::Variable* root = nullptr;
  const Type* type = nullptr;
  ir::Variable* pointer = nullptr;
  bool is_pointer_value = false;
  bool is_used = false;
};

/// The function that is being lowered; at top level, the unit's start-up function.
struct Frame {
  explicit Frame(ir::Arena& arena) : out(arena), jumps(out) {}

  Emitter out;
  Jumps jumps;
  std::string name;
  const ir::Function* function = nullptr;  ///< Null at top level.
  const Type* result = nullptr;            ///< Null at top level.
  ir::Variable* result_address = nullptr;  ///< Where a struct is returned.
  ir::Variable* variadic_arguments = nullptr;
  Exits exits;
  OpenSwitch* open_switch = nullptr;
  OpenMpNest openmp;
  std::vector<NamedPart> parts;
};

/// Of a function or a global.
struct Definition {
  Location where;
  std::uint32_t generation = 0;
  bool is_weak = false;  ///< A tentative definition, or an `inline` one: another may stand beside it.
};

/// What lasts from one call of `analyze` to the next.
struct Tables {
  Scope library;
  Scope lasting;
  Revisable<NameMap<Symbol>> externals;
  Revisable<NameMap<NameMap<Symbol>>> statics;  ///< By file, its `static` names. See sema/file_statics.hpp.
  Revisable<std::unordered_map<const void*, Definition>> definitions;
  Revisable<std::unordered_map<const ir::Builtin*, ir::Function*>> wrappers;
  Revisable<std::map<std::pair<BasicType, std::string>, ir::Variable*>> literals;
  Revisable<NameMap<std::set<const void*>>>
      folded_constants;                 ///< By function: the globals whose values it has built in.
  ir::Variable* atomic_lock = nullptr;  ///< Guards what is too wide for an atomic instruction.

  void for_each_map(const auto& visit) {
    [&](auto&... maps) { (visit(maps), ...); }(library.names, library.tags, lasting.names, lasting.tags,
                                               externals, statics, definitions, wrappers, literals,
                                               folded_constants);
  }
};

/// What the plans of earlier code took for granted of a function or a global, and a later source may
/// overturn.
struct Premise {
  bool operator==(const Premise&) const = default;

  bool is_address_taken = false;
  std::optional<DataAction> declared;
};

/// What one call of `analyze` gathers for the linker.
struct Pending {
  struct Use {
    const void* entity = nullptr;
    Site site;
    const ir::Function* user = nullptr;  ///< Null at top level.
  };

  /// What accsh cannot run. It is an error only if the program can reach its function.
  struct Refusal {
    Diagnostic error;
    const ir::Function* user = nullptr;
  };

  NameMap<Symbol::Kind> promised;  ///< The external names that the new units define, sooner or later.
  std::vector<Use> uses;           ///< Of what had no definition yet.
  std::unordered_map<const Site*, const Type*>
      assumptions;  ///< The type that each call took its function for.
  std::vector<Refusal> refusals;
  std::set<std::string> strong;                     ///< Of `promised`, the functions that are not weak.
  std::set<std::string> library_uses;               ///< The library's names that the units use.
  std::unordered_set<const ir::Function*> inlines;  ///< Of `defined`, those that are `inline`.
  bool is_partial = false;                          ///< The units are only a part of their program.
  std::vector<ir::Function*> defined;
  std::vector<std::function<void()>> undo;  ///< Restores what was changed outside the Tables.
  ir::Block load_time;                      ///< Sets the globals whose initial values are addresses.
  ir::Block constructors;                   ///< Calls the functions that have that attribute.
  std::size_t warnings = 0;
  bool loads_file = false;
  std::vector<ir::Function*> functions;      ///< Those that the program has gained,
  std::vector<ir::Variable*> globals;        ///< and these,
  std::unordered_set<const void*> added;     ///< and both together.
  std::vector<ir::Variable*> reinitialized;  ///< Older globals that get an initial value again.
  std::unordered_map<const void*, std::pair<Symbol, Premise>>
      named;  ///< Older functions and globals, as they were.
};

/// What is known of the unit that is being lowered.
struct UnitState {
  struct Routine {
    ir::RoutineDirective directive;
    grammar::Name bind;
    ir::Function* function = nullptr;
  };

  /// A function that stands in for another where a context selector matches.
  struct Variant {
    grammar::Name name;
    std::vector<const grammar::Clause*> selectors;
    const grammar::Directive* directive = nullptr;
    std::vector<std::size_t> device_arguments;  ///< The positions that `need_device_ptr` names.
  };

  std::set<std::string_view> own_tags;       ///< Defined at its top level, so never the library's.
  std::set<std::string_view> own_functions;  ///< Defined in it, with any linkage.
  std::map<std::string_view, grammar::Attributes> function_attributes;  ///< From all declarations of each.
  std::vector<ir::Variable*> incomplete;  ///< Tentative definitions whose types must be complete at its end.
  std::optional<Routine> next_routine;    ///< A `routine` directive that waits for its function.
  std::map<std::string_view, Routine> early_routines;  ///< Those that name a function before it is declared.
  std::vector<Routine> bindings;          ///< Those with `bind`, whose name may be declared further on.
  std::vector<Location> declare_targets;  ///< Each `omp declare target` that is open.
  std::vector<const grammar::Directive*> mappers;
  std::vector<const grammar::Directive*> open_variants;  ///< Each `begin declare variant` that is open.
  std::vector<Variant> next_variants;                    ///< Those that wait for their function.
  std::map<std::string_view, std::vector<Variant>> variants;
  std::list<std::string> variant_names;
};

struct Context {
  Context(ir::Program& built, const ir::Library& builtins, ir::NativeLinker* linker)
      : program(built), library(builtins), natives(linker), types(built.arena) {}

  [[nodiscard]] Emitter& out() const { return frame->out; }
  const Site* site(Location where, std::string name) {
    return program.arena.add(Site{where, std::move(name)});
  }

  /// Both add it to the program, until `roll_back`.
  ir::Function* enrol(ir::Function* function) {
    pending.added.insert(function);
    return pending.functions.emplace_back(program.add(function));
  }
  ir::Variable* enrol(ir::Variable* global) {
    pending.added.insert(global);
    return pending.globals.emplace_back(program.add(global));
  }

  /// Whether an earlier call of `analyze` added this function or global. Such a global has its memory.
  [[nodiscard]] bool is_old(const auto& entity) const {
    return program.has(entity) && !pending.added.contains(&entity);
  }

  /// Keeps a copy of `object`, for `roll_back`.
  template <typename T>
  void remember(T* object) {
    pending.undo.emplace_back([object, saved = *object] { *object = saved; });
  }

  template <typename... Args>
  void warn(Kind kind, Location where, fmt::format_string<Args...> text, Args&&... args) {
    if (wants_warning()) diagnostics->warning(kind, where, text, std::forward<Args>(args)...);
  }

  /// Runs `action`, and reports its error so that the caller can go on. False if it had one.
  bool recover(const std::function<void()>& action);

  /// After very many errors, `recover` runs nothing.
  [[nodiscard]] bool has_given_up() const;

  /// Whether an earlier call of `analyze` put this in the current scope, so that it may be replaced.
  [[nodiscard]] bool is_stale(std::uint32_t declared_in) const {
    return declared_in != generation && scopes.at_file_scope();
  }

  ir::Program& program;
  const ir::Library& library;
  ir::NativeLinker* natives;  ///< May be null.
  TypeTable types;
  Tables tables;
  std::uint32_t generation = 0;

  Diagnostics* diagnostics = nullptr;
  Pending pending;
  UnitState unit;
  Scopes scopes;
  Frame* frame = nullptr;
  bool in_static_initializer = false;
  bool may_contract = true;  ///< As `FP_CONTRACT` says for the statement that is being lowered.

 private:
  bool wants_warning();
};

}  // namespace accsh::sema
