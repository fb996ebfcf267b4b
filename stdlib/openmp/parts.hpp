// The parts of <omp.h>, each in the file of its name.
#pragma once

#include "stdlib/checked.hpp"
#include "stdlib/state.hpp"

namespace accsh::stdlib::openmp {

void add_affinity(Table& table);
void add_allocators(Table& table);
void add_devices(Table& table);
void add_locks(Table& table);
void add_tasks(Table& table);
void add_thread_locals(Table& table);

inline runtime::Seat& seat_of(const Call& call) { return call.thread->seat; }
inline Settings& settings_of(const Call& call) { return state_of(call).openmp; }

/// The seat of the thread's ancestor at a level of nesting; null if there is no such level.
const runtime::Seat* seat_at(const Call& call, int level);

int default_team_size(const Call& call);

}  // namespace accsh::stdlib::openmp
