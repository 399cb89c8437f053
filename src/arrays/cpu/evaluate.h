#pragma once

#include "arrays/kernels.h"

void ts_cpu_evaluate(ts_queue *queue, const ts_evaluation *evaluation);
