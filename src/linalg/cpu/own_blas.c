#include "linalg/cpu/own_blas.h"

#include <dlfcn.h>
#include <pthread.h>

#define DECLARE(name) extern ts_##name##_routine s##name##_, d##name##_, c##name##_, z##name##_
DECLARE(gemm);
DECLARE(gemv);
DECLARE(trsm);
DECLARE(getrf);
DECLARE(potrf);
DECLARE(geqrf);

#define OF_TYPE(F, t)                                                                              \
    {F(t##gemm_), F(t##gemv_), F(t##trsm_), F(t##getrf_), F(t##potrf_), F(t##geqrf_)}
#define ROUTINES(F)                                                                                \
    {                                                                                              \
        F(cblas_sgemm), F(cblas_dgemm), F(cblas_cgemm), F(cblas_zgemm), {                          \
            {OF_TYPE(F, s), OF_TYPE(F, d)}, {                                                      \
                OF_TYPE(F, c), OF_TYPE(F, z)                                                       \
            }                                                                                      \
        }                                                                                          \
    }

/* These serve where OpenBLAS is linked statically. */
#define LINKED(name) name
static ts_blas_routines own = ROUTINES(LINKED);

static void bind(void) {
    Dl_info library;
    void *handle = dladdr((void *)openblas_get_config, &library)
                       ? dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD)
                       : NULL;
#define FIND(name) (__typeof__(name) *)dlsym(handle, #name)
    if (handle && FIND(cblas_sgemm))
        own = (ts_blas_routines)ROUTINES(FIND);
}

const ts_blas_routines *ts_own_blas(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, bind);
    return &own;
}
