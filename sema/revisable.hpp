// A map whose latest changes can be undone, in time that does not depend on its size.
#pragma once

#include <optional>
#include <ranges>
#include <utility>
#include <vector>

namespace accsh::sema {

/// It keeps no history until the first `commit`, so the scope of a block pays nothing for it.
template <typename Map>
class Revisable {
 public:
  using Key = Map::key_type;
  using Value = Map::mapped_type;

  /// A key, and what it had before a change.
  using Change = std::pair<Key, std::optional<Value>>;

  [[nodiscard]] auto begin() const { return map_.begin(); }
  [[nodiscard]] auto end() const { return map_.end(); }
  [[nodiscard]] auto find(const auto& key) const { return map_.find(key); }
  [[nodiscard]] bool contains(const auto& key) const { return map_.contains(key); }

  Value& operator[](const Key& key) {
    note(key);
    return map_[key];
  }

  void erase(const Key& key) {
    note(key);
    map_.erase(key);
  }

  /// Since the last `commit`, oldest first.
  [[nodiscard]] const std::vector<Change>& changes() const { return changes_; }

  /// Gives the map itself. What is done to that cannot be undone.
  Map& commit() {
    changes_.clear();
    keeps_history_ = true;
    return map_;
  }

  void roll_back() {
    for (auto& [key, earlier] : std::views::reverse(changes_)) {
      map_.erase(key);
      if (earlier) map_.emplace(key, std::move(*earlier));
    }
    changes_.clear();
  }

 private:
  void note(const Key& key) {
    if (!keeps_history_) return;
    const auto found = map_.find(key);
    changes_.emplace_back(key, found != map_.end() ? std::optional(found->second) : std::nullopt);
  }

  Map map_;
  std::vector<Change> changes_;
  bool keeps_history_ = false;
};

}  // namespace accsh::sema
