// What the scripts of this folder share. They are plain C, and need at least two ranks.
#include <assert.h>
#include <mpi.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
#define MOST_RANKS 8

static int rank, ranks, left, right;

static void find_place(void) {
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    assert(ranks >= 2 && ranks <= MOST_RANKS);
    left = (rank + ranks - 1) % ranks;
    right = (rank + 1) % ranks;
}

static void finish(void) {
    MPI_Finalize();
    printf("rank %d passed\n", rank);
}
