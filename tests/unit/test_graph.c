#include "analysis/row_order.h"
#include "graph/varint.h"
#include "unit.h"

#include <stdlib.h>

#define MOST_ROWS 60

TEST(numbers_take_a_byte_for_each_seven_bits)
{
	for (int bits = 1; bits <= 64; bits++) {
		const uint64_t numbers[] = { UINT64_C(1) << (bits - 1), UINT64_MAX >> (64 - bits) };

		for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
			uint8_t bytes[2 * WKL_VARINT_ROOM];
			uint8_t *end = wkl_put_varint(bytes, numbers[i]);
			const uint8_t *at = bytes;

			memset(end, 0xff, WKL_VARINT_ROOM);
			assert_int_equal(end - bytes, MIN((bits + 6) / 7, 9));
			assert_int_equal(wkl_take_varint(&at), numbers[i]);
			assert_ptr_equal(at, end);
		}
	}
	assert_int_equal(wkl_zigzag(-2), 3);
	assert_int_equal(wkl_unzigzag(wkl_zigzag(INT64_MIN)), INT64_MIN);
}

struct rows {
	size_t count;
	uint32_t arrows[MOST_ROWS * MOST_ROWS];
};

static void join(struct rows *rows, size_t a, size_t b, uint32_t arrows)
{
	rows->arrows[a * rows->count + b] = rows->arrows[b * rows->count + a] = arrows;
}

static uint64_t cost_of(const struct rows *rows, const uint32_t *order)
{
	uint64_t cost = 0, seen = 0;

	for (size_t i = 0; i < rows->count; i++) {
		seen |= UINT64_C(1) << order[i];
		for (size_t j = i; j < rows->count; j++)
			cost += (j - i) * rows->arrows[order[i] * rows->count + order[j]];
	}
	assert_int_equal(seen, (UINT64_C(1) << rows->count) - 1);
	return cost;
}

static uint64_t cost_when_ordered(const struct rows *rows)
{
	uint32_t order[MOST_ROWS];

	wkl_order_rows(rows->arrows, rows->count, order);
	return cost_of(rows, order);
}

/* An order's cost is the sum, over each of its beginnings, of the arrows that leave that. */
static uint64_t least_cost(const struct rows *rows)
{
	size_t sets = (size_t)1 << rows->count;
	g_autofree uint64_t *least = g_new0(uint64_t, sets);

	for (size_t set = 1; set < sets; set++) {
		uint64_t leaving = 0, before = UINT64_MAX;

		for (size_t a = 0; a < rows->count; a++) {
			if (!(set >> a & 1))
				continue;
			before = MIN(before, least[set ^ (size_t)1 << a]);
			for (size_t b = 0; b < rows->count; b++)
				leaving += set >> b & 1 ? 0 : rows->arrows[a * rows->count + b];
		}
		least[set] = before + leaving;
	}
	return least[sets - 1];
}

TEST(small_pictures_get_the_best_order)
{
	g_autoptr(GRand) chance = g_rand_new_with_seed(4);

	for (int round = 0; round < 100; round++) {
		struct rows rows = { 1 + round % 10 };

		for (size_t a = 0; a < rows.count; a++)
			for (size_t b = a; b < rows.count; b++)
				join(&rows, a, b,
				     g_rand_boolean(chance) ? random_magnitude(chance, 6) : 0);
		assert_int_equal(cost_when_ordered(&rows), least_cost(&rows));
	}
}

TEST(a_shuffled_chain_comes_out_straight)
{
	struct rows rows = { MOST_ROWS };

	for (size_t i = 0; i + 1 < rows.count; i++)
		join(&rows, i * 37 % MOST_ROWS, (i + 1) * 37 % MOST_ROWS, 1);
	assert_int_equal(cost_when_ordered(&rows), MOST_ROWS - 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(numbers_take_a_byte_for_each_seven_bits),
		cmocka_unit_test(small_pictures_get_the_best_order),
		cmocka_unit_test(a_shuffled_chain_comes_out_straight),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
