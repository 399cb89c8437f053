/* Castagnoli's checksum, which is not the CRC-32 of zlib. Any thread. */
#pragma once

#include <stdint.h>

enum { TS_CRC32C_BYTES = 4 };

uint32_t ts_crc32c(const void *bytes, int64_t count);
