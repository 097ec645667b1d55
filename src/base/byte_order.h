/**
 * @file
 * Stores numbers in a stream's own byte order, as wkl_load_uN() reads them.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define WKL_DEFINE_STORE(bits)                                                             \
	static inline void wkl_store_u##bits(void *bytes, uint##bits##_t value, bool swap) \
	{                                                                                  \
		value = swap ? __builtin_bswap##bits(value) : value;                       \
		memcpy(bytes, &value, sizeof(value));                                      \
	}

WKL_DEFINE_STORE(16)
WKL_DEFINE_STORE(32)
WKL_DEFINE_STORE(64)
