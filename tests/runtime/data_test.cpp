#include "runtime/gpu_abi.hpp"
#include "runtime/native_work.hpp"
#include "tests/runtime/rig.hpp"

namespace accsh::runtime::testing {
namespace {

using enum DataAction;

#define SEPARATE_MEMORY GENERATE(DeviceChoice::interp, DeviceChoice::gpu)

Section rows_section(Rig& rig, DataAction action, Pointer table, std::int64_t rows, std::int64_t columns) {
  return {.site = &rig.site,
          .action = action,
          .base = table,
          .dimensions = {{0, rows, 8}, {0, columns, 4, true}}};
}

Pointer make_rows(Rig& rig, int rows, int columns) {
  const Pointer table = rig.bytes(rows * sizeof(Address));
  for (int row = 0; row < rows; ++row) at<Address>(table.address)[row] = rig.numbers(columns).address;
  return table;
}

/// Launches `kernel` on the lazy GPU with one pointer.
void launch(Rig& rig, const KernelInfo& info, Pointer array,
            std::function<void(const std::uint64_t*)> kernel) {
  rig.code.arguments = {Scalar::ptr};
  lazy_gpu().kernel = std::move(kernel);
  lazy_gpu().parameter_words = gpu::header_words + 3;
  const Value argument{.pointer = rig.data().translate(array, array)};
  rig.offload.launch(rig.thread, info, {}, {&argument, 1});
}

}  // namespace

TEST_CASE("data comes back when its last reference goes") {
  Rig rig(SEPARATE_MEMORY);
  const Pointer array = rig.numbers(100);
  rig.data().enter(rig.thread, rig.section(copyin, array, 10, 20), queue_sync);
  rig.begin();
  rig.map(rig.section(copy, array, 15, 5));
  const Pointer device = rig.on_device(array);
  CHECK(device.bounds->size == 80);
  CHECK(device.address % 16 == array.address % 16);
  CHECK(std::exchange(at(device.address)[16], -1) == 16);
  rig.data().exit(rig.thread, rig.section(copyout, array, 10, 20), queue_sync);
  CHECK(at(array.address)[16] == 16);
  rig.end();
  CHECK(at(array.address)[16] == -1);
  CHECK(rig.on_device(array).bounds == &no_bounds);
}

TEST_CASE("what native code queues on a GPU keeps its place among the program's own work") {
  Rig rig(DeviceChoice::gpu);
  const auto [own, later] =
      GENERATE(table<Queue, Queue>({{queue_sync, queue_sync}, {queue_sync, 5}, {3, queue_sync}, {3, 3}}));
  const Pointer array = rig.numbers(2);
  at(array.address)[0] = 7;
  void* stream = rig.offload.unit(rig.thread)->device->lend_stream(own);
  rig.data().enter(rig.thread, rig.section(copyin, array, 0, 2), queue_sync);
  const Address device = rig.on_device(array).address;
  {
    const NativeWork work(rig.thread);
    CHECK(lazy_gpu().contexts == 1);
    CHECK(at(device)[0] == 7);
    lazy_driver().copy(device + sizeof(int), device, sizeof(int), stream);
  }
  CHECK(lazy_gpu().contexts == 0);
  rig.data().exit(rig.thread, rig.section(copyout, array, 0, 2), later);
  rig.offload.wait(rig.thread, queue_sync, later);
  CHECK(at(array.address)[1] == 7);
}

TEST_CASE("the clauses of one directive merge in any order") {
  Rig rig(SEPARATE_MEMORY);
  const Pointer array = rig.numbers(100);
  rig.begin();
  rig.map(rig.section(copyout, array, 0, 10));
  rig.map(rig.section(copyin, array, 5, 20));
  rig.map(rig.section(create, array, 50, 1));
  int* device = at(rig.on_device(array).address);
  CHECK(device[4] == 0);
  CHECK(device[24] == 24);
  device[9] = device[10] = device[50] = -1;
  rig.end();
  CHECK(at(array.address)[9] == -1);
  CHECK(at(array.address)[10] == 10);
}

TEST_CASE("mistakes in clauses are faults") {
  Rig rig(GENERATE(DeviceChoice::interp, DeviceChoice::gpu, DeviceChoice::cpu));
  const Pointer array = rig.numbers(100);
  const auto enter = [&](DataAction action, std::int64_t start, std::int64_t length) {
    return fault_of(
               [&] { rig.data().enter(rig.thread, rig.section(action, array, start, length), queue_sync); })
        .kind;
  };
  CHECK(enter(copyin, 50, 51) == Kind::bounds);
  CHECK(enter(copyin, 0, -1) == Kind::bounds);
  CHECK(enter(copyin, INT64_MAX, 2) == Kind::bounds);
  enter(copyin, 0, 50);
  if (rig.offload.resolve() != DeviceChoice::cpu) {
    CHECK(enter(copyin, 0, 51) == Kind::partly_present);
    CHECK(enter(present, 50, 5) == Kind::not_present);
  }
  rig.runtime.memory().free(array, rig.site);
  const auto leave = [&](DataAction action) {
    rig.data().exit(rig.thread, rig.section(action, array, 0, 50), queue_sync);
  };
  CHECK(fault_of([&] { leave(copyout); }).kind == Kind::use_after_free);
  CHECK_NOTHROW(leave(release));
  CHECK(allocation_of(array)->holds == 0);
}

TEST_CASE("an update with gaps moves only its elements") {
  Rig rig(SEPARATE_MEMORY);
  const Pointer grid = rig.numbers(100);
  rig.data().enter(rig.thread, rig.section(create, grid, 0, 100), queue_sync);
  Section block{
      .site = &rig.site, .action = update_device, .base = grid, .dimensions = {{2, 3, 40}, {4, 2, 4}}};
  rig.data().update(rig.thread, block, queue_sync);
  const int* device = at(rig.on_device(grid).address);
  CHECK(std::vector{device[24], device[26], device[45], device[54]} == std::vector{24, 0, 45, 0});
  block.action = update_self;
  block.dimensions[1].start = 5;
  rig.data().update(rig.thread, block, queue_sync);
  const int* host = at(grid.address);
  CHECK(std::vector{host[25], host[26], host[27], host[46]} == std::vector{25, 0, 27, 0});
}

TEST_CASE("rows move in a few copies, and keep their own bounds") {
  Rig rig(SEPARATE_MEMORY);
  const Pointer table = make_rows(rig, 20'000, 100);
  const Address last = at<Address>(table.address)[19'999];
  rig.begin();
  rig.map(rows_section(rig, copy, table, 20'000, 100));
  for (int round = 0; round < 2; ++round) {
    rig.begin();
    rig.map(rows_section(rig, present, table, 20'000, 100));
    rig.end();
  }
  const Address row = at<Address>(rig.on_device(table).address)[19'999];
  CHECK(rig.offload.unit(rig.thread)->device->find(row)->size == 400);
  CHECK(std::exchange(at(row)[99], -1) == 99);
  rig.end();
  CHECK(at<Address>(table.address)[19'999] == last);
  CHECK(at(last)[99] == -1);
  CHECK(lazy_gpu().copies < 4);
  CHECK(rig.offload.unit(rig.thread)->device->find(row) == nullptr);
  const Pointer freed = rig.thread.look_up(last);
  rig.runtime.memory().free(freed, rig.site);
  CHECK(allocation_of(freed)->holds == 0);
  CHECK(allocation_of(table)->holds == 0);
}

TEST_CASE("rows that come back to a GPU cost one crossing each way, with or without a clause") {
  Rig rig(DeviceChoice::gpu);
  const Pointer table = make_rows(rig, 5000, 100);
  const Reach row{.element_size = sizeof(int), .is_written = true};
  const Reach rows{.element_size = sizeof(Address), .links = {{0, &row}}};
  const ImplicitData data{.site = rig.site, .reach = &rows};
  const bool has_clause = GENERATE(false, true);
  const std::uint64_t free_memory = rig.offload.unit(rig.thread)->device->properties().free_memory;
  for (int round = 0; round < 3; ++round) {
    lazy_gpu().copies = lazy_gpu().crossings = 0;
    rig.begin();
    if (has_clause) rig.map(rows_section(rig, copy, table, 5000, 100));
    rig.data().map_implicit(*rig.thread.regions.back(), data, table);
    at(at<Address>(rig.on_device(table).address)[4999])[99] *= 2;
    rig.end();
    ++at(at<Address>(table.address)[4999])[99];
  }
  CHECK(at(at<Address>(table.address)[4999])[99] == 799);
  CHECK(lazy_gpu().copies == 1);
  CHECK(lazy_gpu().crossings == 2);
  CHECK(rig.offload.unit(rig.thread)->device->properties().free_memory == free_memory);
}

TEST_CASE("rows that have left a GPU give way when it is full") {
  Rig rig(DeviceChoice::gpu);
  lazy_gpu().capacity = 16 << 20;
  const Pointer table = make_rows(rig, 2000, 1000), array = rig.bytes(10 << 20);
  for (int round = 0; round < 2; ++round) {
    rig.begin();
    rig.map(rows_section(rig, copyin, table, 2000, 1000));
    CHECK(at(at<Address>(rig.on_device(table).address)[1999])[999] == 999);
    rig.end();
    rig.begin();
    CHECK_NOTHROW(rig.map(rig.section(create, array, 0, 10 << 18)));
    rig.end();
  }
}

TEST_CASE("a region keeps the rows that exit data gives up") {
  Rig rig(SEPARATE_MEMORY);
  const Pointer table = make_rows(rig, 3, 4);
  const Pointer row = rig.thread.look_up(at<Address>(table.address)[1]);
  rig.data().enter(rig.thread, rows_section(rig, copyin, table, 3, 4), queue_sync);
  for (const bool gives_up : {false, true}) {
    rig.begin();
    rig.map(rows_section(rig, present, table, 3, 4));
    if (gives_up) rig.data().exit(rig.thread, rows_section(rig, release, table, 3, 4), queue_sync);
    CHECK(rig.data().is_present(row, 16));
    rig.end();
  }
  CHECK_FALSE(rig.data().is_present(row, 16));
}

TEST_CASE("a pointer is attached whichever clause comes first, and keeps its value on each side") {
  Rig rig(SEPARATE_MEMORY);
  const Pointer values = rig.numbers(8), holder = rig.bytes(16);
  at<Address>(holder.address)[1] = values.address;
  Section member = rig.section(copyin, values, 2, 4);
  member.holder = holder.address + 8;
  rig.begin();
  rig.map(member);
  rig.map(rig.section(copy, holder, 0, 4));
  rig.data().update(rig.thread, rig.section(update_device, holder, 0, 4), queue_sync);
  CHECK(at(at<Address>(rig.on_device(holder).address)[1])[3] == 3);
  rig.end();
  CHECK(at<Address>(holder.address)[1] == values.address);
}

TEST_CASE("implicit data follows pointers, and brings back those that a kernel changed") {
  Rig rig(SEPARATE_MEMORY);
  struct Node {
    Node* next;
    long value;
  };
  Reach list{.element_size = sizeof(Node), .is_written = true};
  list.links = {{0, &list}};
  const Pointer head = rig.bytes(sizeof(Node));
  Node* first = at<Node>(head.address);
  Node* second = first->next = at<Node>(rig.bytes(sizeof(Node)).address);
  const ImplicitData data{.site = rig.site, .reach = &list};
  rig.begin(3);
  rig.data().map_implicit(*rig.thread.regions.back(), data, head);
  Node* device = at<Node>(rig.on_device(head).address);
  *device->next = {device, 5};
  device->next = nullptr;
  rig.end();
  CHECK(first->next == nullptr);
  CHECK(second->next == first);
  CHECK(second->value == 5);
}

TEST_CASE("free memory moves by exactly what is allocated") {
  Rig rig(GENERATE(DeviceChoice::interp, DeviceChoice::gpu, DeviceChoice::cpu));
  const auto free_memory = [&] { return rig.offload.unit(rig.thread)->device->properties().free_memory; };
  const std::uint64_t before = free_memory();
  const Pointer block = rig.data().allocate(400, rig.site);
  CHECK(free_memory() == before - 400);
  rig.data().free(block, rig.site);
  CHECK(free_memory() == before);
  CHECK(fault_of([&] { rig.data().free(block, rig.site); }).kind == Kind::bad_free);
}

TEST_CASE("queued copies and kernels keep their order, staged or pinned") {
  Rig rig(DeviceChoice::gpu);
  const KernelInfo info{.site = rig.site, .arguments = {Scalar::ptr}};
  const int count = GENERATE(100, 100'000);
  const Pointer array = rig.numbers(count);
  for (const Queue queue : {1, 1, 2}) {
    rig.offload.wait(rig.thread, queue, 1);
    rig.begin(queue);
    rig.map(rig.section(copy, array, 0, count));
    launch(rig, info, array, [](const std::uint64_t* words) { at(words[2])[7] *= 2; });
    rig.end();
  }
  CHECK_FALSE(rig.offload.unit(rig.thread)->device->is_done(2));
  rig.offload.wait(rig.thread, queue_sync, 2);
  CHECK(at(array.address)[7] == 56);
  CHECK(lazy_gpu().pinned.size() == (count == 100 ? 0 : 1));
  rig.runtime.memory().free(array, rig.site);
  CHECK(lazy_gpu().pinned.empty());
}

TEST_CASE("a synchronous region costs one wait, and the pointer table is sent only when it changed") {
  Rig rig(DeviceChoice::gpu);
  rig.code.looks_up_pointers = true;
  const KernelInfo info{.site = rig.site, .arguments = {Scalar::ptr}};
  const Pointer sum = rig.numbers(1);
  for (int round = 0; round < 3; ++round) {
    lazy_gpu().waits = lazy_gpu().copies = 0;
    rig.begin();
    rig.map(rig.section(copy, sum, 0, 1));
    launch(rig, info, sum, [](const std::uint64_t* words) {
      const auto& context = *at<gpu::Context>(words[0]);
      const auto& entry = at<gpu::TableEntry>(context.exact)[gpu::first_probe(words[2], context.exact_mask)];
      *at(entry.base) += static_cast<int>(entry.size);
    });
    rig.end();
  }
  CHECK(*at(sum.address) == 12);
  CHECK(lazy_gpu().waits == 1);
  CHECK(lazy_gpu().copies == 2);
}

TEST_CASE("a kernel's fault is reported at the next wait, and the GPU works on") {
  Rig rig(DeviceChoice::gpu);
  rig.code.sites = {{.what = DeviceSite::What::write, .site = &rig.site}};
  const KernelInfo info{.site = rig.site, .arguments = {Scalar::ptr}};
  const Pointer array = rig.numbers(10);
  for (int round = 0; round < 2; ++round) {
    rig.begin();
    rig.map(rig.section(copy, array, 2, 4));
    launch(rig, info, array, [](const std::uint64_t* words) {
      auto& context = *at<gpu::Context>(words[0]);
      if (std::exchange(context.fault_claim, 1) != 0) return;
      *at<gpu::FaultRecord>(context.fault_record) = {1, words[1], words[2] + 24, 4, words[3], words[4]};
    });
    CHECK(fault_of([&] {
            rig.end();
          }).message.starts_with("write of element 6 of 'a' is out of bounds: the device holds only [2:4]"));
  }
}

TEST_CASE("launches wait for an observer, and a sequence that recurs is replayed") {
  Rig rig(DeviceChoice::gpu);
  const KernelInfo info{.site = rig.site, .arguments = {Scalar::ptr}};
  const Pointer array = rig.numbers(2);
  rig.data().enter(rig.thread, rig.section(copyin, array, 0, 2), queue_sync);
  const int* device = at(rig.on_device(array).address);
  const auto step = [&](std::uint64_t element) {
    rig.begin();
    rig.map(rig.section(present, array, 0, 2));
    launch(rig, info, {array.address + element * sizeof(int), array.bounds},
           [](const std::uint64_t* words) { ++*at(words[2]); });
    rig.end();
  };
  lazy_gpu().waits = 0;
  for (int count = 0; count < 1000; ++count) step(0);
  for (int count = 0; count < 200; ++count) step(count == 50 ? 1 : 0);
  CHECK(lazy_gpu().waits == 0);
  rig.thread.catch_up();
  CHECK(std::vector{device[0], device[1]} == std::vector{1199, 2});
  CHECK(lazy_gpu().replays >= 2);
}

TEST_CASE("the first launch after a wait starts at once, and arguments that never recur still go in graphs") {
  Rig rig(DeviceChoice::gpu);
  const KernelInfo info{.site = rig.site, .arguments = {Scalar::ptr}};
  constexpr int count = 5000;
  const Pointer array = rig.numbers(count);
  rig.data().enter(rig.thread, rig.section(copyin, array, 0, count), queue_sync);
  const int* device = at(rig.on_device(array).address);
  std::vector<int> doubled;
  for (int element = 0; element < count; ++element) {
    rig.begin();
    launch(rig, info, {array.address + element * sizeof(int), array.bounds},
           [](const std::uint64_t* words) { *at(words[2]) *= 2; });
    rig.end();
    if (element == 0) CHECK(lazy_gpu().launches == 1);
    doubled.push_back(2 * element);
  }
  rig.thread.catch_up();
  CHECK(std::vector(device, device + count) == doubled);
  CHECK(lazy_gpu().replays >= count / 120 - 3);
}

TEST_CASE("a large array is pinned only once it has moved twice") {
  Rig rig(DeviceChoice::gpu);
  constexpr int count = 2 << 20;
  const Pointer array = rig.numbers(count);
  rig.data().enter(rig.thread, rig.section(copyin, array, 0, count), queue_sync);
  for (const std::size_t pinned : {0, 1}) {
    at(array.address)[count - 1] = 0;
    rig.data().update(rig.thread, rig.section(DataAction::update_self, array, 0, count), queue_sync);
    CHECK(lazy_gpu().pinned.size() == pinned);
    CHECK(at(array.address)[count - 1] == count - 1);
  }
}

TEST_CASE("a result that is only stored is had whatever its bytes are") {
  Rig rig(DeviceChoice::gpu);
  rig.code.only_stores_results = true;
  const KernelInfo info{.site = rig.site, .arguments = {Scalar::ptr}};
  const Reach reach{.element_size = sizeof(int), .is_written = true};
  const Pointer sum = rig.numbers(1);
  for (int value = 0; value < 256; ++value) {
    rig.begin();
    const Pointer slot =
        rig.data().map_result(*rig.thread.regions.back(), {.site = rig.site, .reach = &reach}, sum);
    launch(rig, info, slot, [=](const std::uint64_t* words) { *at(words[2]) = value; });
    rig.end();
    CHECK(*at(sum.address) == value);
  }
}

TEST_CASE("a kernel's scalar result costs no copy") {
  Rig rig(DeviceChoice::gpu);
  const KernelInfo info{.site = rig.site, .arguments = {Scalar::ptr}};
  const Reach reach{.element_size = sizeof(int), .is_written = true};
  const Pointer sum = rig.numbers(1);
  for (int round = 0; round < 100; ++round) {
    lazy_gpu().waits = lazy_gpu().copies = 0;
    rig.begin();
    const Pointer slot =
        rig.data().map_result(*rig.thread.regions.back(), {.site = rig.site, .reach = &reach}, sum);
    launch(rig, info, slot, [](const std::uint64_t* words) { *at(words[2]) += 2; });
    rig.end();
  }
  CHECK(*at(sum.address) == 200);
  CHECK(lazy_gpu().waits == 1);
  CHECK(lazy_gpu().copies == 0);
}

TEST_CASE("a full GPU empties its pool before it gives up") {
  Rig rig(DeviceChoice::gpu);
  lazy_gpu().capacity = 100 << 20;
  const Pointer array = rig.bytes(120 << 20);
  const auto create_mebibytes = [&](std::int64_t count) {
    rig.begin();
    rig.map(rig.section(create, array, 0, count << 18));
    rig.end();
  };
  create_mebibytes(20);
  CHECK_NOTHROW(create_mebibytes(90));
  CHECK(fault_of([&] { create_mebibytes(120); }).kind == Kind::out_of_memory);
  CHECK(allocation_of(array)->holds == 0);
}

TEST_CASE("the pool gives way to the stacks of a kernel") {
  Rig rig(DeviceChoice::gpu);
  lazy_gpu().capacity = 100 << 20;
  const KernelInfo info{.site = rig.site, .arguments = {Scalar::ptr}};
  const Pointer array = rig.bytes(20 << 20);
  rig.begin();
  rig.map(rig.section(create, array, 0, 5 << 20));
  rig.end();

  int launches = 0;
  const auto run = [&] {
    rig.begin();
    rig.map(rig.section(create, array, 0, 1));
    launch(rig, info, array, [&](const std::uint64_t*) { ++launches; });
    rig.end();
    rig.thread.catch_up();
  };
  SECTION("that recurses") { rig.code.stack_bytes = 90 << 10; }
  SECTION("with a large frame") { lazy_gpu().frame_bytes = 90 << 10; }
  SECTION("with both") { rig.code.stack_bytes = lazy_gpu().frame_bytes = 45 << 10; }
  run();
  CHECK(launches == 1);
  CHECK(lazy_gpu().stack_bytes == 90 << 10);

  // The stacks make way for data, and come back for the next launch.
  rig.begin();
  rig.map(rig.section(create, array, 0, 5 << 20));
  CHECK(lazy_gpu().stack_bytes == 0);
  rig.end();
  run();
  CHECK(lazy_gpu().stack_bytes == 90 << 10);

  rig.offload.forget_code();
  lazy_gpu().frame_bytes = 0;
  rig.code.stack_bytes = 120 << 10;
  const Diagnostic refusal = fault_of(run);
  CHECK(refusal.kind == Kind::out_of_memory);
  CHECK(refusal.message.find("122880 bytes for each") != std::string::npos);
}

TEST_CASE("an error of the driver that comes from the machine says how to mend it") {
  CHECK(cuda_error_text(lazy_driver(), 999) == "refused (CUDA error 999)");
  CHECK(cuda_error_text(lazy_driver(), 222) == "refused (CUDA error 222); update the NVIDIA driver");
}

}  // namespace accsh::runtime::testing
