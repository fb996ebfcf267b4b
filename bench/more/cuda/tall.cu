#include "column_sums.cuh"

int main() { time_column_sums<1 << 22, 64>("tall"); }
