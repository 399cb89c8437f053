/* NumPy's .npz files. */
#pragma once

#include "io/format.h"

extern const ts_format ts_npz_format;
