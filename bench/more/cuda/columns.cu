#include "column_sums.cuh"

int main() { time_column_sums<32768, 8192>("columns"); }
