/* The message for a file that is not what its name says. */
#pragma once

#include "core/status.h"

/* Fails with "PATH: not EXPECTED; REMEDY", or with what the file is and a remedy for that, where
 * its first bytes tell. */
ts_status ts_signature_refuse(const char *path, const char *expected, const char *remedy);
