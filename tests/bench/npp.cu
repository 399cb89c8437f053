/* NPP's filters on an N x N image of noise, with its edge repeated. After the usual arguments, of
 * which the type is u8 or f32: laplacian, gaussian (25 taps), or the side of a general kernel. */
#include <npp.h>

#include "tests/bench/peer_cuda.cuh"

template <typename Pixel> static __global__ void fill_pixels(Pixel *pixels, int64_t count) {
    for (int64_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
        pixels[i] = (Pixel)fmin(fmax(128 + 50 * peer_normal(i), 0.0), 255.0);
}

static NppStreamContext default_stream(void) {
    cudaDeviceProp card;
    cudaGetDeviceProperties(&card, 0);
    NppStreamContext context = {};
    context.nMultiProcessorCount = card.multiProcessorCount;
    context.nMaxThreadsPerMultiProcessor = card.maxThreadsPerMultiProcessor;
    context.nMaxThreadsPerBlock = card.maxThreadsPerBlock;
    context.nSharedMemPerBlock = card.sharedMemPerBlock;
    context.nCudaDevAttrComputeCapabilityMajor = card.major;
    context.nCudaDevAttrComputeCapabilityMinor = card.minor;
    return context;
}

int main(int argc, char **argv) {
    enum { TAPS = 25, MOST_WEIGHTS = 225 };
    peer_request request = peer_parse(argc, argv);
    if (argc != 5)
        return 2;
    int n = (int)request.n, side = atoi(argv[4]), step = n * (request.single ? 4 : 1);
    void *from, *to;
    struct weights {
        Npp32s whole[MOST_WEIGHTS];
        Npp32f real[MOST_WEIGHTS], bell[TAPS];
    } own, *held;
    int divisor = 0;
    for (int i = 0; i < MOST_WEIGHTS; i++) {
        own.whole[i] = 1 + i * 7 % 5;
        own.real[i] = (float)peer_normal(i);
        divisor += i < side * side ? own.whole[i] : 0;
    }
    for (int i = 0; i < TAPS; i++)
        own.bell[i] = (float)(exp(-(i - 12) * (i - 12) / 18.0) / (3 * sqrt(2 * M_PI)));
    if (cudaMalloc(&from, request.n * step) || cudaMalloc(&to, request.n * step) ||
        cudaMalloc(&held, sizeof own) || cudaMemcpy(held, &own, sizeof own, cudaMemcpyDefault))
        return 1;
    if (request.single)
        fill_pixels<<<4096, 256>>>((float *)from, request.n * n);
    else
        fill_pixels<<<4096, 256>>>((Npp8u *)from, request.n * n);

    NppStreamContext context = default_stream();
    NppiSize size = {n, n}, mask = {side, side};
    NppiPoint origin = {0, 0}, anchor = {side / 2, side / 2};
    const NppiBorderType edge = NPP_BORDER_REPLICATE;
    Npp8u *in = (Npp8u *)from, *out = (Npp8u *)to;
    time_on_device(request.repeat, [&] {
        NppStatus status =
            request.single
                ? nppiFilterBorder_32f_C1R_Ctx((float *)from, step, size, origin, (float *)to, step,
                                               size, held->real, mask, anchor, edge, context)
            : side ? nppiFilterBorder_8u_C1R_Ctx(in, step, size, origin, out, step, size,
                                                 held->whole, mask, anchor, divisor, edge, context)
            : argv[4][0] == 'l'
                ? nppiFilterLaplaceBorder_8u_C1R_Ctx(in, step, size, origin, out, step, size,
                                                     NPP_MASK_SIZE_3_X_3, edge, context)
                : nppiFilterGaussAdvancedBorder_8u_C1R_Ctx(in, step, size, origin, out, step, size,
                                                           TAPS, held->bell, edge, context);
        require(status);
    });
    return 0;
}
