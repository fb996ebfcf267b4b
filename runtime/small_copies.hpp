// The part of the `residency` pass for objects that are too small to watch, such as a struct of pointers.
//
// The host keeps an image of each block, and compares. A struct that is mapped and attached as it was the
// last time then costs no transfer, and a launch can tell where its pointers lead.
#pragma once

#include <list>
#include <optional>
#include <unordered_map>

#include "runtime/device.hpp"
#include "runtime/range_set.hpp"

namespace accsh::runtime {

/// But for `lend`, its members take any block of the device.
class SmallCopies {
 public:
  SmallCopies(Device& device, Watches& watches) : device_(device), watches_(watches) {}
  ~SmallCopies() { drop_all(); }
  SmallCopies(const SmallCopies&) = delete;
  SmallCopies& operator=(const SmallCopies&) = delete;

  [[nodiscard]] bool has_lent() const { return lent_ != 0; }

  /// A block for a mapping that will be filled whole. Null if there is none to be had.
  [[nodiscard]] Allocation* lend(AddressRange range, const Site& site);
  /// Gives whether the block was one of these.
  bool release(Allocation& block);

  /// Carries out a piece on the image instead of the block, if it can.
  [[nodiscard]] bool serve(Direction direction, const Piece& piece, const Site& site);
  /// For a piece that will really move, as synchronous work or not.
  void before_transfer(Direction direction, const Piece& piece, bool is_synchronous);
  /// Sends what has been uploaded to images only.
  void flush();

  /// Anything may be written to the block; with null, to every one that `is_writable_by_pointers`.
  void forget_image(const Allocation* block);
  void set_writable_by_pointers(const Allocation* block, bool is_writable);

  /// The block's bytes, or none if they are not known.
  [[nodiscard]] std::span<const std::byte> image_of(const Allocation* block) const;

  /// Makes it an ordinary block.
  void disown(const Allocation* block);
  /// Frees the blocks that no mapping has, and gives whether there were any.
  bool drop_idle();
  void drop_all();

 private:
  struct Copy {
    AddressRange range;
    Allocation* block = nullptr;
    Address start = 0;
    bool is_lent = false;
    bool is_writable_by_pointers = true;
    std::vector<std::byte> image;  ///< What the program must find in the block,
    RangeSet known;                ///< at these offsets.
    std::vector<std::byte> sent;   ///< What the block really has, while `unsent_by` is set.
    const Site* unsent_by = nullptr;

    [[nodiscard]] bool is_known() const { return known.covers({0, image.size()}); }
  };

  [[nodiscard]] Copy* lent_copy(const Allocation* block) const;
  void flush(Copy& copy);
  void drop(std::list<Copy>::iterator copy);

  Device& device_;
  Watches& watches_;
  std::list<Copy> copies_;  ///< The one that was lent last is first.
  std::unordered_map<const Allocation*, Copy*> by_block_;
  std::size_t lent_ = 0;
  bool has_unsent_ = false;
};

}  // namespace accsh::runtime
