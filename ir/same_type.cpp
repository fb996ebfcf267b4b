// When two definitions of a struct, union or enum give one type.
#include <algorithm>
#include <set>
#include <utility>

#include "ir/types.hpp"

namespace accsh::ir {
namespace {

/// Records may lead back to themselves, so pairs are taken to be alike until a member shows otherwise.
class Comparison {
 public:
  bool are_alike(const Record* a, const Record* b) {
    assume(a, b);
    while (!unproven_.empty()) {
      const auto [one, other] = unproven_.back();
      unproven_.pop_back();
      if (!have_like_members(*one, *other)) return false;
    }
    return true;
  }

 private:
  using Pair = std::pair<const Record*, const Record*>;

  void assume(const Record* a, const Record* b) {
    if (a != b && assumed_.emplace(a, b).second) unproven_.emplace_back(a, b);
  }

  bool have_like_members(const Record& a, const Record& b) {
    const auto is_like = [this](const Member& one, const Member& other) {
      return one.name == other.name && one.offset == other.offset && one.bit_offset == other.bit_offset &&
             one.bit_width == other.bit_width && are_like_types(one.type, other.type);
    };
    return a.generation != b.generation && a.tag == b.tag && a.is_union == b.is_union && a.size == b.size &&
           a.align == b.align && std::ranges::equal(a.members, b.members, is_like);
  }

  bool are_like_types(const Type* a, const Type* b) {
    if (a == b) return true;
    if (a->kind != b->kind || a->scalar != b->scalar || a->rank != b->rank || a->count != b->count ||
        a->is_const != b->is_const || a->is_volatile != b->is_volatile || a->is_variadic != b->is_variadic) {
      return false;
    }
    assume(a->record, b->record);
    const auto is_like = [this](const Type* one, const Type* other) { return are_like_types(one, other); };
    return is_like(a->element, b->element) && std::ranges::equal(a->parameters, b->parameters, is_like);
  }

  std::set<Pair> assumed_;
  std::vector<Pair> unproven_;
};

}  // namespace

bool is_same_record(const Record* a, const Record* b) {
  return a == b || (a != nullptr && b != nullptr && Comparison().are_alike(a, b));
}

bool is_same_enumeration(const Enumeration& a, const Enumeration& b) {
  return &a == &b || (a.generation != b.generation && a.tag == b.tag);
}

}  // namespace accsh::ir
