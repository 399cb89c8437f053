#include "linalg/cpu/own_blas.h"

#include <dlfcn.h>
#include <pthread.h>

/* These serve where OpenBLAS is linked statically. */
static ts_gemm_functions own = {cblas_sgemm, cblas_dgemm, cblas_cgemm, cblas_zgemm};

static void bind(void) {
    Dl_info library;
    void *handle = dladdr((void *)openblas_get_config, &library)
                       ? dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD)
                       : NULL;
#define FIND(name) (__typeof__(name) *)dlsym(handle, #name)
    if (handle && FIND(cblas_sgemm))
        own = (ts_gemm_functions){FIND(cblas_sgemm), FIND(cblas_dgemm), FIND(cblas_cgemm),
                                  FIND(cblas_zgemm)};
}

const ts_gemm_functions *ts_own_blas(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, bind);
    return &own;
}
