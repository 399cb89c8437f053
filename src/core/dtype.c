#include "core/dtype.h"

const char *ts_dtype_name(ts_dtype dtype) {
    static const char *const names[TS_DTYPE_COUNT] = {"u8",  "u16", "i32", "i64",
                                                      "f32", "f64", "c64", "c128"};
    return names[dtype];
}
