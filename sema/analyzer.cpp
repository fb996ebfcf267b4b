#include "sema/analyzer.hpp"

#include <algorithm>

#include "sema/declarations.hpp"
#include "sema/file_statics.hpp"
#include "sema/link_checks.hpp"
#include "sema/linker.hpp"
#include "sema/native.hpp"
#include "sema/openmp/directives.hpp"
#include "sema/redefinition.hpp"
#include "sema/routines.hpp"
#include "sema/setjmp.hpp"
#include "sema/statements.hpp"
#include "sema/tags.hpp"

namespace accsh::sema {
namespace {

constexpr std::string_view start_up_name = "top level";

/// The reader of each file hands out the library's texts anew, but all files share what they declare.
bool is_declared_already(const Context& cx, const grammar::Stmt& item) {
  const Scope& library = cx.tables.library;
  if (const auto* definition = std::get_if<grammar::FunctionDefinition>(&item.node)) {
    const Symbol* symbol = find_in(library.names, definition->declarator->name.text);
    return symbol && symbol->function && symbol->function->is_defined;
  }
  const auto* declaration = std::get_if<grammar::Declaration>(&item.node);
  if (!declaration) return false;
  if (!declaration->declarators.empty())
    return library.names.contains(declaration->declarators.front().declarator.name.text);
  if (const auto* const* enumeration =
          std::get_if<const grammar::EnumSpecifier*>(&declaration->specifiers->type)) {
    return !(*enumeration)->enumerators.empty() &&
           library.names.contains((*enumeration)->enumerators.front().name.text);
  }
  const Tag* tag = find_in(library.tags, defined_tag(*declaration->specifiers));
  return tag && tag->is_defined;
}

UnitState survey(const grammar::Unit& unit) {
  UnitState state{.function_attributes = function_attributes(unit)};
  for (const grammar::Stmt* item : unit.items) {
    if (const auto* declaration = std::get_if<grammar::Declaration>(&item->node)) {
      state.own_tags.insert(defined_tag(*declaration->specifiers));
    } else if (const auto* definition = std::get_if<grammar::FunctionDefinition>(&item->node)) {
      state.own_functions.insert(definition->declarator->name.text);
    }
  }
  return state;
}

/// Null if nothing was emitted.
ir::Function* make_start_up(Context& cx, Emitter& out) {
  if (out.is_empty()) return nullptr;
  ir::Function* function =
      add_function(cx, {start_up_name, {}}, cx.types.function(cx.types.void_type(), {}, false));
  out.finish(*function);
  function->where = function->body.front().where;
  return cx.pending.defined.emplace_back(function);
}

ir::Function* lower_unit(Context& cx, const grammar::Unit& unit, Scope& file) {
  Frame frame(cx.program.arena);
  frame.name = start_up_name;
  const Override at_top_level(cx.frame, &frame);

  cx.unit = {};
  cx.scopes.begin_unit(cx.tables.library, cx.tables.library);
  for (const grammar::Stmt* const& item : unit.library) {
    if (!is_declared_already(cx, *item)) lower_items(cx, {&item, 1});
  }

  cx.unit = survey(unit);
  cx.scopes.begin_unit(cx.tables.library, file);
  lower_items(cx, unit.items);
  frame.jumps.check_gotos(*cx.diagnostics);
  complete_tentative_definitions(cx);
  resolve_bindings(cx);
  report_open_directives(cx);
  return make_start_up(cx, frame.out);
}

void begin_analysis(Context& cx, Diagnostics& diagnostics) {
  cx.tables.for_each_map([](auto& map) { map.commit(); });
  cx.pending = {};
  cx.diagnostics = &diagnostics;
  ++cx.generation;
}

std::vector<ir::Function*> lower_units(Context& cx, std::span<const Input> inputs) {
  for (const Input& input : inputs) note_definitions(cx, *input.unit);
  std::vector<ir::Function*> start_up;
  for (const Input& input : inputs) {
    Scope own;
    const auto lower = [&] {
      start_up.push_back(lower_unit(cx, *input.unit, input.continues ? cx.tables.lasting : own));
    };
    input.file.empty() ? lower() : with_statics_of(cx, input.file, *input.unit, lower);
  }
  cx.scopes.begin_unit(cx.tables.library, cx.tables.lasting);
  Emitter at_load(cx.program.arena);
  at_load.append(std::move(cx.pending.load_time));
  at_load.append(std::move(cx.pending.constructors));
  start_up.insert(start_up.begin(), make_start_up(cx, at_load));
  if (start_up.front())
    start_up.front()->has_constructs = false;  // It sets what each thread's copies begin with.
  std::erase(start_up, nullptr);
  return start_up;
}

}  // namespace

struct Analyzer::State {
  [[nodiscard]] const Symbol* find(std::string_view name) const {
    const Symbol* symbol = find_in(cx.tables.lasting.names, name);
    return symbol ? symbol : find_in(cx.tables.externals, name);
  }

  void report_host_names_defined() {
    for (const std::string& name : host_names) {
      const Symbol* symbol = find(name);
      if (symbol == nullptr) continue;
      const void* entity = symbol->variable ? static_cast<const void*>(symbol->variable) : symbol->function;
      const Definition* definition = find_in(cx.tables.definitions, entity);
      if (definition != nullptr && definition->generation != cx.generation) continue;
      cx.diagnostics->error(
          Kind::link, symbol->where,
          "'{}' belongs to the host program, which has declared it; remove this, or rename it", name);
    }
  }

  Context cx;
  std::set<std::string> host_names;
};

Analyzer::Analyzer(ir::Program& program, const ir::Library& library, ir::NativeLinker* natives)
    : state_(new State{{program, library, natives}}) {}

Analyzer::~Analyzer() = default;

std::optional<Addition> Analyzer::analyze(std::span<const Input> inputs, Diagnostics& diagnostics) {
  Context& cx = state_->cx;
  begin_analysis(cx, diagnostics);

  const std::size_t earlier_errors = diagnostics.error_count();
  const auto is_sound = [&] { return diagnostics.error_count() == earlier_errors && !cx.has_given_up(); };
  Addition addition{.start_up = lower_units(cx, inputs)};
  if (is_sound()) state_->report_host_names_defined();
  if (is_sound()) addition.natives = link_natives(cx);
  if (is_sound()) drop_unusable_inlines(cx);
  if (is_sound()) report_undefined(cx);
  if (is_sound()) fit_calls(cx);
  if (is_sound()) expand_setjmp(cx);
  if (!is_sound()) {
    roll_back();
    return std::nullopt;
  }
  addition.defined = cx.pending.defined;
  addition.globals = cx.pending.globals;
  addition.reinitialized = cx.pending.reinitialized;
  std::ranges::copy_if(addition.defined, std::back_inserter(addition.redefined),
                       [&](const ir::Function* function) { return cx.is_old(*function); });
  addition.replaces = check_replacements(cx);
  addition.overturns_premises = !premises_hold(cx);
  return addition;
}

Externals Analyzer::analyze_alone(const grammar::Unit& unit, Diagnostics& diagnostics) {
  Context& cx = state_->cx;
  begin_analysis(cx, diagnostics);
  cx.pending.is_partial = true;
  const Input input{.unit = &unit, .continues = false};
  lower_units(cx, {&input, 1});
  if (diagnostics.error_count() != 0) return {};

  // Another file may call an `inline` function, so all that those use may be needed.
  Externals names{.needed = cx.pending.library_uses};
  for (const auto& [name, kind] : cx.pending.promised) names.defined.insert(name);
  for (const Pending::Use& use : cx.pending.uses) {
    if (!cx.tables.definitions.contains(use.entity)) names.needed.insert(use.site.name);
  }
  drop_unusable_inlines(cx);
  return names;
}

void Analyzer::roll_back() {
  Context& cx = state_->cx;
  for (const ir::Function* function : std::views::reverse(cx.pending.functions)) cx.program.remove(*function);
  for (const ir::Variable* global : std::views::reverse(cx.pending.globals)) cx.program.remove(*global);
  for (auto& undo = cx.pending.undo; !undo.empty(); undo.pop_back()) undo.back()();
  cx.tables.for_each_map([](auto& map) { map.roll_back(); });
  cx.pending = {};
}

bool Analyzer::reserve(std::string_view name, bool is_reserved) {
  auto& names = state_->host_names;
  return is_reserved ? !names.emplace(name).second : names.erase(std::string(name)) != 0;
}

ir::Function* Analyzer::find_function(std::string_view name) const {
  const Symbol* symbol = state_->find(name);
  return symbol && symbol->function && symbol->function->is_defined ? symbol->function : nullptr;
}

ir::Variable* Analyzer::find_variable(std::string_view name) const {
  const Symbol* symbol = state_->find(name);
  return symbol && state_->cx.tables.definitions.contains(symbol->variable) ? symbol->variable : nullptr;
}

std::map<std::string, Named> Analyzer::names() const {
  const Tables& tables = state_->cx.tables;
  std::map<std::string, Named> names;
  for (const auto* symbols : {&tables.lasting.names, &tables.externals}) {
    for (const auto& [name, symbol] : *symbols) {
      if (!symbol.is_library && name.find(' ') == std::string::npos)
        names.try_emplace(name, Named{find_function(name), find_variable(name)});
    }
  }
  return names;
}

void Analyzer::trace(ir::Tracer& tracer) const { trace_tables(state_->cx, tracer); }

void Analyzer::forget_unmarked(const ir::Tracer& tracer) { prune_tables(state_->cx, tracer); }

}  // namespace accsh::sema
