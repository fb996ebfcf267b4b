// Structs, unions and enums: their tags, their members and gcc's layout for them.
#pragma once

#include "sema/context.hpp"

namespace accsh::sema {

const Type* resolve_record(Context& cx, const grammar::RecordSpecifier& specifier, bool stands_alone);
const Type* resolve_enum(Context& cx, const grammar::EnumSpecifier& specifier);

/// The tag that these specifiers give a body, or nothing.
std::string_view defined_tag(const grammar::Specifiers& specifiers);

}  // namespace accsh::sema
