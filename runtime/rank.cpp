#include "runtime/rank.hpp"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <string_view>

namespace accsh::runtime {
namespace {

/// The number that a variable begins with, or 0.
int number_in(const char* variable) {
  const char* value = std::getenv(variable);
  const std::string_view text = value != nullptr ? value : "";
  int number = 0;
  std::from_chars(text.begin(), text.end(), number);
  return std::max(number, 0);
}

}  // namespace

Rank launched_rank() {
  if (const int count = number_in("OMPI_COMM_WORLD_SIZE"); count != 0) {
    return {number_in("OMPI_COMM_WORLD_RANK"), count, number_in("OMPI_COMM_WORLD_LOCAL_RANK"),
            std::max(number_in("OMPI_COMM_WORLD_LOCAL_SIZE"), 1), number_in("OMPI_NUM_APP_CTX") <= 1};
  }
  // A batch script has SLURM_PROCID too, but only what `srun` starts has a step.
  if (const int count = number_in("SLURM_STEP_NUM_TASKS"); count != 0) {
    return {number_in("SLURM_PROCID"), count, number_in("SLURM_LOCALID"),
            std::max(number_in("SLURM_STEP_TASKS_PER_NODE"), 1)};
  }
  // MPICH, Intel MPI and MVAPICH.
  if (const int count = number_in("PMI_SIZE"); count != 0)
    return {number_in("PMI_RANK"), count, number_in("MPI_LOCALRANKID"),
            std::max(number_in("MPI_LOCALNRANKS"), 1)};
  return {};
}

}  // namespace accsh::runtime
