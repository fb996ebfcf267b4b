#include "stdlib/table.hpp"

#include <algorithm>

#include "stdlib/mpi/mpi.hpp"
#include "support/diagnostic.hpp"

namespace accsh::stdlib {
namespace {

/// Takes the part before the first `separator` off `text`.
std::string_view take_until(std::string_view& text, char separator) {
  const std::size_t end = std::min(text.find(separator), text.size());
  const std::string_view part = text.substr(0, end);
  text.remove_prefix(std::min(end + 1, text.size()));
  return part;
}

template <typename Visit>
void for_each_name(std::string_view names, Visit visit) {
  while (!names.empty()) {
    const bool is_tag = names.starts_with("struct ");
    const std::size_t end = std::min(names.find(' ', is_tag ? names.find(' ') + 1 : 0), names.size());
    visit(names.substr(0, end));
    names.remove_prefix(std::min(end + 1, names.size()));
  }
}

std::string_view declared_name(std::string_view text) {
  const std::size_t stop = text.starts_with("typedef") ? text.find_first_of("[;", text.rfind('}') + 1)
                                                       : text.find_first_of("(@[=;");
  const std::size_t end = text.find_last_not_of(' ', stop - 1) + 1;
  const std::size_t start = text.find_last_of(" *\n", end - 1) + 1;
  return text.substr(start, end - start);
}

std::optional<std::string_view> look_up(const std::unordered_map<std::string_view, std::string_view>& texts,
                                        std::string_view name) {
  const auto found = texts.find(name);
  if (found == texts.end()) return std::nullopt;
  return found->second;
}

}  // namespace

std::string instantiate(std::string_view text, std::string_view type, std::string_view suffix) {
  std::string result;
  for (std::size_t mark = 0; (mark = text.find_first_of("$@")) != std::string_view::npos;
       text.remove_prefix(mark + 1))
    result.append(text.substr(0, mark)).append(text[mark] == '$' ? type : suffix);
  return result.append(text);
}

void catch_up(const Call& call) {
  call.thread->catch_up();
  call.thread->runtime().alarm().check(call.site->where);
}

void catch_up_and_invoke(Call& call, void (*invoke)(Call&)) {
  catch_up(call);
  invoke(call);
}

const Table& Table::standard() {
  static const Table whole = [] {
    Table table;
    table.entries_.reserve(1024);
    table.macros_.reserve(1024);
    for (const auto add_part :
         {add_language, add_math,       add_complex,    add_gnu_builtins, add_characters, add_strings,
          add_wide,     add_general,    add_allocation, add_numbers,      add_random,     add_files,
          add_print,    add_scan,       add_time,       add_posix,        add_getopt,     add_openmp,
          add_openacc,  add_directives, add_philox,     add_prefix_sums,  add_sort}) {
      add_part(table);
    }
    mpi::add_mpi(table);
    for (const auto add_part :
         {add_process, add_searching, add_data_files, add_pictures, add_progress, add_folders,
          add_mapped_memory, add_threads_of_posix, add_atomic_header, add_emulated_numbers, add_long_jumps})
      add_part(table);
    return table;
  }();
  return whole;
}

void Table::header(std::string_view name, std::string_view lines) {
  constexpr std::string_view directive = "#define ";
  strict_header(name, lines);
  while (!lines.empty()) {
    const std::string_view line = take_until(lines, '\n');
    if (!line.starts_with(directive)) continue;
    const std::string_view rest = line.substr(directive.size());
    macros_.try_emplace(rest.substr(0, rest.find_first_of(" (")), line);
  }
}

void Table::strict_header(std::string_view name, std::string_view lines) {
  headers_.try_emplace(name, lines);
}

void Table::text(std::string_view names, std::string_view text) {
  for_each_name(names, [&](std::string_view name) { add(name, {.text = text}); });
}

void Table::define(std::string_view text) { add(declared_name(text), {.text = text}); }

void Table::generic(std::string_view text) { add(declared_name(text), {.text = text, .is_generic = true}); }

void Table::instance(std::string_view text, std::string_view type, std::string_view suffix) {
  define(instances_.emplace_back(instantiate(text, type, suffix)));
}

void Table::borrow_pointers(std::string_view names) {
  for_each_name(names, [&](std::string_view name) { entries_.at(name).keeps_pointers = false; });
}

void Table::equate(std::string_view names, ir::Op operation) {
  for_each_name(names, [&](std::string_view name) { entries_.at(name).operation = operation; });
}

void Table::refuse(std::string_view names, std::string_view advice) {
  for_each_name(names, [&](std::string_view name) { refusals_.try_emplace(name, advice); });
}

std::optional<std::string_view> Table::find_header(std::string_view name) const {
  return look_up(headers_, name);
}

std::optional<std::string_view> Table::find_macro(std::string_view name) const {
  return look_up(macros_, name);
}

std::optional<std::string_view> Table::find_refusal(std::string_view name) const {
  if (const auto advice = look_up(refusals_, name)) return advice;
  return look_up(refusals_, name.substr(0, name.find('_') + 1));
}

LibraryText::Yields Table::yielding(std::string_view header) const {
  const auto found = yielding_.find(header);
  return found == yielding_.end() ? LibraryText::Yields::never : found->second;
}

const Entry* Table::find(std::string_view name) const {
  const auto found = entries_.find(name);
  return found == entries_.end() ? nullptr : &found->second;
}

void Table::add(std::string_view name, const Entry& entry) {
  if (!entries_.try_emplace(name, entry).second) {
    throw Fault(Kind::internal, {}, "the library declares '{}' twice", name);
  }
}

void Table::add_builtin(ir::Builtin::Kind kind, std::string_view prototype, std::span<const Scalar> types,
                        void (*invoke)(Call&)) {
  const bool is_variadic = prototype.find("...") != std::string_view::npos;
  add(declared_name(prototype),
      {.text = prototype, .types = types, .kind = kind, .is_variadic = is_variadic, .invoke = invoke});
}

void Table::add_native(std::string_view name, std::string_view prototype, std::span<const Scalar> types,
                       void (*native)()) {
  add(name, {.text = prototype, .types = types, .kind = ir::Builtin::Kind::math, .native = native});
}

}  // namespace accsh::stdlib
