/* A device copy, and what cuBLAS and CUB offer for each array command, on an array of N elements.
 * After the usual arguments: the columns of its matrix form. Prints a name before each one's times.
 */
#include <cub/cub.cuh>
#include <cublas_v2.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#include "tests/bench/peer_cuda.cuh"

struct row_start {
    int64_t columns;
    __host__ __device__ int64_t operator()(int64_t row) const {
        return row * columns;
    }
};

template <typename Real, typename Geam, typename Scal, typename Axpy, typename Gemv>
static void run(peer_request request, int columns, Geam geam, Scal scal, Axpy axpy, Gemv gemv) {
    int n = (int)request.n, rows = n / columns;
    Real *a = normal_array<Real>(n, 0), *b = normal_array<Real>(n, 1),
         *c = normal_array<Real>(n, 2);
    Real one = 1, zero = 0, factor = -1;
    cublasHandle_t blas;
    require(cublasCreate(&blas));
    auto measure = [&](const char *name, auto work) {
        puts(name);
        time_on_device(request.repeat, [&] { require(work()); });
    };
    /* CUB's workspace is `c`, which is far larger than it asks for. */
    size_t room = n * sizeof(Real);
    auto starts =
        thrust::make_transform_iterator(thrust::counting_iterator<int64_t>(0), row_start{columns});
    const cublasOperation_t plain = CUBLAS_OP_N;

    measure("copy", [&] { return cudaMemcpyAsync(c, a, room, cudaMemcpyDeviceToDevice); });
    measure("geam", [&] {
        return geam(blas, plain, plain, columns, rows, &one, a, columns, &one, b, columns, c,
                    columns);
    });
    measure("scal", [&] { return scal(blas, n, &factor, c, 1); });
    measure("axpy", [&] { return axpy(blas, n, &factor, a, 1, c, 1); });
    measure("gemv-rows", [&] {
        return gemv(blas, CUBLAS_OP_T, columns, rows, &one, a, columns, b, 1, &zero, c, 1);
    });
    measure("gemv-columns",
            [&] { return gemv(blas, plain, columns, rows, &one, a, columns, b, 1, &zero, c, 1); });
    measure("gemv-stack",
            [&] { return gemv(blas, plain, 9, n / 9, &one, a, 9, b, 1, &zero, c, 1); });
    measure("Sum", [&] { return cub::DeviceReduce::Sum(c, room, a, b, n); });
    measure("Min", [&] { return cub::DeviceReduce::Min(c, room, a, b, n); });
    measure("SegmentedSum", [&] {
        return cub::DeviceSegmentedReduce::Sum(c, room, a, b, rows, starts, starts + 1);
    });
}

int main(int argc, char **argv) {
    peer_request request = peer_parse(argc, argv);
    if (argc != 5)
        return 2;
    int columns = (int)strtol(argv[4], NULL, 10);
    if (request.single)
        run<float>(request, columns, cublasSgeam, cublasSscal, cublasSaxpy, cublasSgemv);
    else
        run<double>(request, columns, cublasDgeam, cublasDscal, cublasDaxpy, cublasDgemv);
}
