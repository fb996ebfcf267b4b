#include "engine/loans.hpp"

#include <algorithm>
#include <new>

#include "runtime/offload.hpp"

namespace accsh::engine {

using runtime::Allocation;
using runtime::Pointer;

HostRange range_of(Passage passage, View elements) {
  const auto start = reinterpret_cast<runtime::Address>(elements.data);
  const detail::Type& type = *passage.type;
  if (elements.count > runtime::Memory::largest_object / type.size || (start == 0 && elements.count != 0)) {
    throw Fault(Kind::usage, {},
                "there cannot be {} elements of {} bytes at {:#x}; check the pointer and the count",
                elements.count, type.size, start);
  }
  if (start % type.align != 0) {
    throw Fault(Kind::misaligned, {},
                "the elements at {:#x} are not aligned to {} bytes, as their type needs", start, type.align);
  }
  return {start, elements.count * type.size, !passage.is_const, passage.way == Way::device_span};
}

Pointer Loans::lend(const HostRange& range) {
  if (range.bytes == 0) {
    if (empty_ == nullptr) empty_ = &make_empty();
    return empty_->pointer();
  }
  // Host code gets device addresses without bounds, so that it cannot use them.
  const auto seen_with = [&](const runtime::Bounds* bounds) {
    return Pointer{range.start, range.is_on_device ? &runtime::no_bounds : bounds};
  };
  const runtime::Bounds* known = range.is_on_device
                                     ? runtime_.offload().unit(thread_)->data.expose(range.start)
                                     : runtime_.memory().look_up(range.start, runtime::Side::host);
  if (known != nullptr && Pointer{range.start, known}.allows(range.bytes, range.is_writable))
    return seen_with(known);

  for (const Loan& loan : loans_) {
    if (!loan.range.overlaps(range)) continue;
    throw Fault(
        Kind::usage, {},
        "the {} bytes at {:#x} overlap the {} {}bytes at {:#x}, which the script has already; give it one "
        "span that covers both",
        range.bytes, range.start, loan.range.bytes, loan.range.is_writable ? "" : "read-only ",
        loan.range.start);
  }
  loans_.reserve(loans_.size() + 1);
  return seen_with(loans_.emplace_back(Loan{range, &adopt(range)}).allocation);
}

void Loans::require_hosts(const HostRange& range) {
  const auto overlaps = [&](const Loan& loan) { return loan.range.overlaps(range); };
  if (range.bytes == 0 || std::ranges::any_of(loans_, overlaps)) return;
  if (range.is_on_device) return runtime_.offload().forget(adopt(range));
  const Allocation* known =
      runtime::allocation_of({range.start, runtime_.memory().look_up(range.start, runtime::Side::host)});
  if (known == nullptr || known->origin == runtime::Origin::foreign) return;
  throw Fault(Kind::usage, {},
              "the memory at {:#x} is a script's own, and cannot be bound; pass it as an argument",
              range.start);
}

Allocation& Loans::adopt(const HostRange& range) {
  if (!range.is_on_device) {
    return runtime_.memory().adopt(reinterpret_cast<void*>(range.start), range.bytes, range.is_writable,
                                   nullptr);
  }
  const runtime::LockedUnit unit = runtime_.offload().unit(thread_);
  if (unit->device->processor() != Processor::gpu) {
    throw Fault(Kind::no_device, {},
                "this engine runs on no GPU, so it can use no DeviceSpan; give it a std::span");
  }
  Allocation* block = unit->device->adopt(range.start, range.bytes);
  if (block == nullptr) {
    throw Fault(Kind::usage, {},
                "the {} bytes at {:#x} are not all in the GPU's memory; allocate them in its primary context",
                range.bytes, range.start);
  }
  if (!range.is_writable) block->writable_size = 0;
  return *block;
}

void Loans::take_back(std::size_t index) {
  const auto [range, allocation] = loans_[index];
  loans_.erase(loans_.begin() + static_cast<std::ptrdiff_t>(index));
  if (range.is_on_device || allocation->holds != 0) runtime_.offload().forget(*allocation);
  if (!range.is_on_device) runtime_.memory().release(*allocation);
}

Pointer Loans::revoked() {
  if (revoked_ == nullptr) {
    revoked_ = &make_empty();
    runtime_.memory().hold(*revoked_);  // For good, so that nothing else ever has its record.
    runtime_.memory().release(*revoked_);
    revoked_->origin = runtime::Origin::foreign;
  }
  return revoked_->pointer();
}

Allocation& Loans::make_empty() {
  Allocation* object = runtime_.memory().allocate(0, 16, runtime::Origin::library, nullptr);
  if (object == nullptr) throw std::bad_alloc();
  return *object;
}

}  // namespace accsh::engine
