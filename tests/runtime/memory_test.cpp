#include <atomic>

#include "runtime/faults.hpp"
#include "tests/runtime/rig.hpp"

namespace accsh::runtime::testing {

TEST_CASE("an address in or just outside an allocation finds it") {
  Rig rig;
  for (std::uint64_t size = 0; size < 3'000'000; size += 1 + size / 7) {
    for (int copy = 0; copy < 20; ++copy) {
      const Pointer block = rig.bytes(size);
      for (const Address address :
           {block.address - 8, block.address, block.address + size / 2, block.address + size}) {
        REQUIRE(rig.thread.look_up(address).bounds == block.bounds);
      }
    }
  }
  CHECK(rig.thread.look_up(0).bounds == &no_bounds);
  CHECK(rig.thread.look_up(~Address{0}).bounds == &no_bounds);
  CHECK(rig.runtime.memory().look_up(rig.bytes(8).address, Side::device) == &no_bounds);
}

TEST_CASE("a stray finds its allocation for as long as that lives") {
  Rig rig;
  const Pointer block = rig.bytes(40);
  const Pointer neighbour = rig.bytes(40);
  const Address far = GENERATE(as<Address>(), 100, -5000, 1ULL << 60);
  rig.thread.note_stray({block.address + far, block.bounds});
  CHECK(rig.thread.look_up(block.address + far).bounds == block.bounds);
  CHECK(rig.thread.look_up(neighbour.address).bounds == neighbour.bounds);
  rig.runtime.memory().free(block, rig.site);
  CHECK(rig.thread.look_up(block.address + far).bounds != block.bounds);
}

TEST_CASE("memory is zero when it is used again, which is not at once") {
  Rig rig;
  const std::uint64_t size = GENERATE(24, 5000, 300'000, 20'000'000);
  const Pointer first = rig.bytes(size);
  int rounds = 0;
  for (Pointer block = first; rounds == 0 || block.address != first.address;
       block = rig.bytes(size), ++rounds) {
    at<char>(block.address)[size - 1] = 1;
    rig.runtime.memory().free(block, rig.site);
  }
  CHECK(rounds > 4);
  CHECK(at<char>(first.address)[size - 1] == 0);
}

TEST_CASE("free takes only the start of a live heap block") {
  Rig rig;
  const auto kind_for = [&](Pointer pointer) {
    return fault_of([&] { rig.runtime.memory().free(pointer, rig.site); }).kind;
  };
  const Pointer block = rig.bytes(16);
  CHECK(kind_for({block.address + 4, block.bounds}) == Kind::bad_free);
  CHECK(kind_for(rig.thread.locals.allocate(4, 4, nullptr)) == Kind::bad_free);
  rig.runtime.memory().free(block, rig.site);
  CHECK(kind_for(block) == Kind::bad_free);
  CHECK(rig.runtime.memory().allocate(1ULL << 43, 16, Origin::heap, nullptr) == nullptr);
}

TEST_CASE("bound spans that touch keep their own bounds") {
  Rig rig;
  std::array<int, 8> numbers{};
  Allocation& low = rig.runtime.memory().adopt(&numbers[0], 16, true, nullptr);
  const Allocation& high = rig.runtime.memory().adopt(&numbers[4], 16, false, nullptr);
  CHECK(rig.thread.look_up(low.base + 12).bounds == &low);
  CHECK(rig.thread.look_up(high.base).bounds == &high);
  CHECK(rig.thread.look_up(high.base + 16).bounds == &high);
  rig.runtime.memory().release(low);
  CHECK(rig.thread.look_up(low.base).bounds == &no_bounds);
}

TEST_CASE("locals end at their mark, and small ones come back zeroed and aligned") {
  Rig rig;
  Locals& locals = rig.thread.locals;
  const Pointer first = locals.allocate(100, 64, nullptr);
  at(first.address)[3] = 7;
  const Pointer second = locals.replace(first, 200'000'000, 8, nullptr);
  CHECK(locals.mark() == 1);
  CHECK_FALSE(first.allows(1, false));
  locals.release(0);
  CHECK_FALSE(second.allows(1, false));
  const Pointer third = locals.allocate(100, 64, nullptr);
  CHECK(third.address % 64 == 0);
  CHECK(at(third.address)[3] == 0);
}

TEST_CASE("a failed access says what was wrong") {
  Rig rig;
  Thread kernel(rig.runtime, Side::device);
  const auto read = [&](const Thread& thread, Pointer pointer) {
    return fault_of([&] { fail_access(thread, rig.site, pointer, 4, false); });
  };
  const Pointer array = rig.numbers(10);
  CHECK(read(rig.thread, {array.address - 4, array.bounds}).message ==
        "read of element -1 of 'a' is out of bounds: it has 10 elements; check the index");
  CHECK(read(rig.thread, {8, &no_bounds}).kind == Kind::null);
  CHECK(read(kernel, kernel.look_up(array.address)).kind == Kind::not_present);
  rig.runtime.memory().free(array, rig.site);
  CHECK(read(rig.thread, array).kind == Kind::use_after_free);
  const Pointer literal = rig.runtime.define_global(0, 4, 1, nullptr, {}, true);
  CHECK(fault_of([&] { fail_access(rig.thread, rig.site, literal, 1, true); }).kind == Kind::read_only);
}

TEST_CASE("the pool runs every gang once, and reports the lowest that fails") {
  Rig rig(DeviceChoice::cpu, 4);
  const KernelInfo kernel{.site = rig.site, .levels = {.gang = true}, .gang_loop = {.gang = true}};
  std::array<std::atomic<int>, 60> runs{};
  std::int64_t first_to_fail = 60;
  rig.code.run_gang = [&](Thread& thread) {
    const std::int64_t gang = thread.gang.index[0] + thread.gang.count[0] * thread.gang.index[1];
    if (gang >= first_to_fail) throw Fault(Kind::bounds, {}, "{}", gang);
    ++runs.at(gang);
  };
  const auto launch = [&] { rig.offload.launch(rig.thread, kernel, {.gangs = {20, 3, 0}}, {}); };
  rig.begin();
  for (int round = 0; round < 200; ++round) launch();
  for (const auto& count : runs) REQUIRE(count == 200);
  first_to_fail = 13;
  for (int round = 0; round < 50; ++round) REQUIRE(fault_of(launch).message == "13");
}

TEST_CASE("arrays are apart unless something that is written overlaps") {
  Rig rig;
  const Pointer array = rig.numbers(100);
  const Pointer half{array.address + 200, array.bounds};
  CHECK(rig.offload.are_apart(rig.thread, {{array, -1, 0, 200, true}, {half, -1, 0, 200, false}}));
  CHECK(rig.offload.are_apart(rig.thread, {{array, -1, 0, 400, false}, {half, -1, 0, 200, false}}));
  CHECK_FALSE(rig.offload.are_apart(rig.thread, {{array, -1, 0, 204, false}, {half, -1, 0, 200, true}}));

  const Pointer rows = rig.bytes(16);
  at<Address>(rows.address)[0] = array.address;
  at<Address>(rows.address)[1] = half.address;
  CHECK(rig.offload.are_apart(rig.thread, {{rows, 2, 0, 200, true}}));
  at<Address>(rows.address)[1] = array.address;
  CHECK_FALSE(rig.offload.are_apart(rig.thread, {{rows, 2, 0, 200, true}}));
}

}  // namespace accsh::runtime::testing
