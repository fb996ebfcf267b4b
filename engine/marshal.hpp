// Turns the host program's values into a script's, and back. The types are known to match.
#pragma once

#include <span>

#include "engine/handles.hpp"
#include "engine/loans.hpp"

namespace accsh::engine {

/// What keeps track of the things that pass.
struct Border {
  Session& session;
  Loans& loans;
  Handles& handles;
};

/// Makes the arguments of a script's function. Text and structs are copied to the thread's locals, and spans
/// and references are lent; the caller ends both.
void pass_arguments(runtime::Thread& thread, const Border& border, std::span<const Passage> parameters,
                    const View* arguments, runtime::Value* values);

inline bool is_number(Passage passage) {
  return passage.way == Way::value && passage.type->kind != detail::Type::Kind::record;
}

/// A view of what `pointer` leads to, which is checked. A fault calls the pointer `site`.
View view_behind(runtime::Thread& thread, const Border& border, const Site& site, Passage passage,
                 runtime::Pointer pointer);

/// A view of `value` itself if that is a number. Anything else, a struct too, is behind a pointer.
inline View view_of(runtime::Thread& thread, const Border& border, const Site& site, Passage passage,
                    const runtime::Value& value) {
  return is_number(passage) ? View{&value} : view_behind(thread, border, site, passage, value.pointer);
}

/// Stores a number as another type. Gives false, and stores nothing, if an integer cannot hold it.
[[nodiscard]] bool convert_number(Scalar from_type, const void* from, Scalar to_type, bool is_boolean,
                                  void* to);

/// A copy of some text in the script's memory, which lasts until there is another.
class KeptText {
 public:
  runtime::Address replace(runtime::Memory& memory, View text);

 private:
  runtime::Allocation* copy_ = nullptr;
};

}  // namespace accsh::engine
