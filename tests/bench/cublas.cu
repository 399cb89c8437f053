/* One bare cuBLAS product of two square matrices. Given K and N after the usual arguments, it is of
 * n x K by K x N, and timed from launch to wait as tessera is: small products are mostly that. */
#include <chrono>
#include <cublas_v2.h>

#include "tests/bench/peer_cuda.cuh"

template <typename Work> static void time_on_host(int repeat, Work work) {
    for (int run = 0; run <= repeat; run++) {
        auto start = std::chrono::steady_clock::now();
        work();
        require(cudaDeviceSynchronize());
        std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
        if (run > 0)
            printf("%.9f\n", seconds.count());
    }
}

template <typename Real, typename Gemm>
static void run(peer_request request, char **shape, Gemm gemm) {
    int m = (int)request.n, k = shape ? atoi(shape[0]) : m, n = shape ? atoi(shape[1]) : m;
    Real *a = normal_array<Real>((int64_t)m * k, 0), *b = normal_array<Real>((int64_t)k * n, 1);
    Real *c = normal_array<Real>((int64_t)m * n, 2), one = 1, zero = 0;
    cublasHandle_t handle;
    require(cublasCreate(&handle));
    auto multiply = [&] {
        require(gemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, n, m, k, &one, b, n, a, k, &zero, c, n));
    };
    if (shape)
        time_on_host(request.repeat, multiply);
    else
        time_on_device(request.repeat, multiply);
}

int main(int argc, char **argv) {
    peer_request request = peer_parse(argc, argv);
    char **shape = argc > 5 ? argv + 4 : NULL;
    if (request.single)
        run<float>(request, shape, cublasSgemm);
    else
        run<double>(request, shape, cublasDgemm);
}
