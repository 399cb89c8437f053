/* One bare cuBLAS product of two square matrices. */
#include <cublas_v2.h>

#include "tests/bench/peer_cuda.cuh"

template <typename Real, typename Gemm> static void run(peer_request request, Gemm gemm) {
    int n = (int)request.n;
    Real *a = normal_array<Real>(request.n * n, 0), *b = normal_array<Real>(request.n * n, 1);
    Real *c = normal_array<Real>(request.n * n, 2), one = 1, zero = 0;
    cublasHandle_t handle;
    require(cublasCreate(&handle));
    time_on_device(request.repeat, [&] {
        require(gemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, a, n, b, n, &zero, c, n));
    });
}

int main(int argc, char **argv) {
    peer_request request = peer_parse(argc, argv);
    if (request.single)
        run<float>(request, cublasSgemm);
    else
        run<double>(request, cublasDgemm);
}
