/* The one list of kernel families. A family NAME has a table, ts_NAME_kernels, in its header. Each
 * back end defines one, as ts_cpu_NAME and ts_cuda_NAME, and the layers above call it as
 * backend->NAME. */
#pragma once

#define TS_KERNEL_FAMILIES(X)                                                                      \
    X(generator)                                                                                   \
    X(conversion)                                                                                  \
    X(elementwise)                                                                                 \
    X(fold)                                                                                        \
    X(product)                                                                                     \
    X(modular)                                                                                     \
    X(dense)                                                                                       \
    X(survey)                                                                                      \
    X(jacobi)                                                                                      \
    X(multigrid)                                                                                   \
    X(points)                                                                                      \
    X(elliptic)                                                                                    \
    X(gravity)                                                                                     \
    X(tree)                                                                                        \
    X(hermite)                                                                                     \
    X(image)                                                                                       \
    X(spiral)                                                                                      \
    X(alignment)                                                                                   \
    X(arithmetic)
