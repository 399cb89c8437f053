#pragma once

/* The `walk` of nbody/tree/kernels.h, as a task that takes a ts_tree. */
void ts_cpu_walk(const void *arguments);
