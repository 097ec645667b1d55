/**
 * @file
 * cmocka, after the headers that it needs, and seeded random numbers.
 */
#pragma once

#include <glib.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define TEST(name) static void name(G_GNUC_UNUSED void **state)

/** Every length of up to @p bits is as likely as any other. */
static inline uint64_t random_magnitude(GRand *chance, int bits)
{
	uint64_t high = g_rand_int(chance), all = high << 32 | g_rand_int(chance);

	return all >> (64 - g_rand_int_range(chance, 1, bits + 1));
}
