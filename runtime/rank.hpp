// This process's place among those that `mpirun` or `srun` has started. The launcher leaves it in the
// environment, so it is known before MPI starts, and in a program that never starts it.
#pragma once

namespace accsh::runtime {

struct Rank {
  int number = 0;
  int count = 1;
  int on_node = 0;              ///< Its number among those of this machine,
  int count_on_node = 1;        ///< and how many those are.
  bool shares_command = false;  ///< All are known to run one command line.
};

/// Without a launcher, the only one.
Rank launched_rank();

}  // namespace accsh::runtime
