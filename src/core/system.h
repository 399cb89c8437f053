/* What Linux says about this process and its node. */
#pragma once

#include <stdint.h>

const char *ts_system_host(void);

/* Bytes that the processes of this job can still take on this node: what is available, within the
 * limit of every enclosing cgroup. `root` is "" but in tests, where it holds proc/ and sys/. */
int64_t ts_system_free_memory(const char *root);

/* The most bytes that this process has had resident, libraries included. */
int64_t ts_system_peak_resident(void);
