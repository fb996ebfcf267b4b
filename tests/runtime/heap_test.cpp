#include <algorithm>
#include <atomic>
#include <barrier>
#include <random>
#include <thread>

#include "tests/runtime/rig.hpp"

namespace accsh::runtime::testing {

TEST_CASE("a thread's freed slot waits before it is used again") {
  Rig rig;
  Heap& heap = rig.thread.heap;
  const auto [size, wait] = GENERATE(table<std::uint64_t, int>({{8, 1920}, {100'000, 12}}));
  const Allocation* first = heap.allocate(size, &rig.site, false);
  REQUIRE(heap.try_free(first->pointer(), &rig.site, true));
  CHECK_FALSE(heap.try_free(first->pointer(), &rig.site, true));
  int frees = 0;
  for (const Allocation* next = nullptr; (next = heap.allocate(size, &rig.site, false)) != first; ++frees)
    REQUIRE(heap.try_free(next->pointer(), &rig.site, true));
  CHECK(frees >= wait);
}

TEST_CASE("an object that the runtime knows of is neither freed nor resized without the lock") {
  Rig rig;
  Memory& memory = rig.runtime.memory();
  const bool is_only_thread = GENERATE(false, true);
  Allocation& object = *rig.thread.heap.allocate(100, &rig.site, false);
  CHECK(memory.resize(object, 101, &rig.site, is_only_thread));

  Bundle bundle{{&object}};
  SECTION("held") { memory.hold(object); }
  SECTION("bundled") {
    REQUIRE(memory.tie(bundle));
    CHECK(object.is_bundled);
  }
  SECTION("with a stray") {
    memory.note_stray({object.base + 5000, &object});
    CHECK(object.has_strays);
  }
  SECTION("watched") { object.is_watched = true; }
  CHECK_FALSE(memory.resize(object, 102, &rig.site, is_only_thread));
  CHECK_FALSE(rig.thread.heap.try_free(object.pointer(), &rig.site, is_only_thread));
  CHECK(object.is_live);
  CHECK(object.size == 101);
}

TEST_CASE("a large block grows in place, within the limit and unless it may be pinned") {
  Rig rig;
  Memory& memory = rig.runtime.memory();
  Allocation& block = *memory.allocate({.size = 1 << 20, .room = 8 << 20});
  const std::uint64_t before = memory.used_bytes(Side::host);
  CHECK(memory.resize(block, 3 << 20, nullptr, true));
  CHECK(memory.used_bytes(Side::host) == before + (2 << 20));
  CHECK_FALSE(memory.resize(block, 20 << 20, nullptr, true));
  SECTION("limit") { memory.set_limit(Side::host, before + (3 << 20)); }
  SECTION("pinned") { std::ignore = memory.pages_around(block); }
  CHECK_FALSE(memory.resize(block, 5 << 20, nullptr, true));
  memory.release(block);
  CHECK(memory.used_bytes(Side::host) == before - (1 << 20));
}

TEST_CASE("of two threads that free one object, only one does") {
  Rig rig;
  std::vector<Pointer> objects(20'000);
  for (Pointer& object : objects) object = rig.bytes(24);
  std::atomic<std::size_t> freed = 0;
  std::barrier start(2);
  const auto free_all = [&] {
    Thread thread(rig.runtime);
    start.arrive_and_wait();
    for (const Pointer object : objects) freed += thread.heap.try_free(object, &rig.site, false) ? 1 : 0;
  };
  std::thread other(free_all);
  free_all();
  other.join();
  CHECK(freed == objects.size());
}

TEST_CASE("the pages of a size that is no longer used go back, and their addresses keep that size") {
  Rig rig;
  Heap& heap = rig.thread.heap;
  std::vector<Pointer> objects(200'000);
  for (Pointer& object : objects) object = heap.allocate(100, &rig.site, false)->pointer();
  std::ranges::shuffle(objects, std::minstd_rand(objects.size()));
  for (const Pointer object : objects) REQUIRE(heap.try_free(object, &rig.site, true));
  for (int count = 0; count < 40'000; ++count) REQUIRE(heap.allocate(900, &rig.site, false) != nullptr);

  const auto is_gone = [&](Pointer object) {
    return rig.runtime.memory().has_forgotten(object.address, Side::host);
  };
  CHECK(std::ranges::count_if(objects, is_gone) > 140'000);
  CHECK(std::ranges::all_of(objects, [&](Pointer object) {
    return rig.thread.look_up(object.address).bounds == object.bounds && !object.allows(1, false);
  }));
  const Pointer gone = *std::ranges::find_if(objects, is_gone);
  CHECK(fault_of([&] { rig.runtime.memory().free(gone, rig.site); }).message.find("already freed") !=
        std::string::npos);
}

}  // namespace accsh::runtime::testing
