/* What samples/cublas.acc calls, for the emulated GPU, whose memory the host can reach. */

int cublasCreate_v2(void** handle) {
  *handle = 0;
  return 0;
}

int cublasDestroy_v2(void* handle) { return 0; }
int cublasSetStream_v2(void* handle, void* stream) { return stream == 0; }
const char* cublasGetStatusString(int status) { return "a queue has no stream"; }

int cublasDgemm_v2(void* handle, int transpose_a, int transpose_b, int m, int n, int k, const double* alpha,
                   const double* a, int lda, const double* b, int ldb, const double* beta, double* c,
                   int ldc) {
  for (int column = 0; column < n; ++column) {
    for (int row = 0; row < m; ++row) {
      double sum = 0;
      for (int i = 0; i < k; ++i) sum += a[row + i * lda] * b[i + column * ldb];
      c[row + column * ldc] = *alpha * sum + *beta * c[row + column * ldc];
    }
  }
  return 0;
}
