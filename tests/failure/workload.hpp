// A script that takes every way to the device and back, for tests that break something along one.
#pragma once

#include <string>
#include <string_view>

namespace accsh::testing {

/// Each function leaves nothing behind that it needs later, so one that fails can be called again.
constexpr std::string_view workload = R"(
#include <accsh.h>

// Staged and pinned copies, a reduction, and a kernel that prints.
long regions(void) {
  int n = 1 << 20, small[100];
  long sum = 0;
  int large[n];
  for (int i = 0; i < 100; i++) small[i] = large[i] = i;
  #pragma acc data copy(small, large)
  {
    #pragma acc parallel loop reduction(+:sum)
    for (int i = 0; i < 100; i++) {
      sum += small[i]++ + large[i]++;
      if (i == 7) printf("%d ", small[i]);
    }
  }
  return sum + small[99] + large[99];
}

// Queues that wait for one another, and events.
long queues(void) {
  static int a[64], b[64];
  for (int i = 0; i < 64; i++) a[i] = i;
  #pragma acc data copyin(a) copyout(b)
  {
    accsh_event start = accsh_event_record(1);
    #pragma acc parallel loop async(1)
    for (int i = 0; i < 64; i++) a[i] *= 2;
    #pragma acc wait(1) async(2)
    acc_memcpy_device_async(acc_deviceptr(b), acc_deviceptr(a), sizeof a, 2);
    accsh_event stop = accsh_event_record(2);
    acc_async_test(2);
    assert(accsh_event_elapsed_ms(start, stop) >= 0);
    #pragma acc wait
  }
  return b[63];
}

// Launches that recur, and so become a graph, with new arguments each time.
long steps(void) {
  int a[32] = {0};
  #pragma acc data copy(a)
  for (int round = 0; round < 5; round++) {
    for (int step = 0; step < 4; step++) {
      #pragma acc parallel loop
      for (int i = 0; i < 32; i++) a[i] += round;
    }
    #pragma acc update self(a[0:1])
  }
  return a[31];
}

// Rows that the ferry carries, pointers that a kernel looks up, and a stack.
int depth(int n) { return n < 2 ? n : depth(n - 1) + depth(n - 2); }
int* rows[300];
long pointers(void) {
  for (int r = 0; r < 300; r++) (rows[r] = rows[r] ? rows[r] : malloc(1024))[0] = r % 5;
  #pragma acc parallel loop copy(rows[0:300][0:256])
  for (int r = 0; r < 300; r++) rows[r][0] = depth(rows[r][0]);
  return rows[299][0];
}

// A kernel's own fault.
long fault(void) {
  int a[4] = {9};
  #pragma acc serial copy(a)
  a[a[0]] = 1;
  return 0;
}
)";

struct Job {
  std::string function;
  std::string outcome;  ///< What it prints and gives, or the kind of its fault.
};

inline const Job jobs[] = {
    {"regions", "8 10100"}, {"queues", "126"}, {"steps", "40"}, {"pointers", "3"}, {"fault", "bounds"}};

}  // namespace accsh::testing
