#include "analysis/forest.h"
#include "unit.h"

#define MEMBERS 40
#define ROUNDS 20000

/** The same trees, as nothing but each member's own facts. */
struct plain {
	uint32_t above[MEMBERS];
	bool counts[MEMBERS];
};

static bool is_below(const struct plain *plain, uint32_t member, uint32_t other)
{
	while ((member = plain->above[member]))
		if (member == other)
			return true;
	return false;
}

static uint32_t root_of(const struct plain *plain, uint32_t member)
{
	while (plain->above[member])
		member = plain->above[member];
	return member;
}

static uint32_t weight_below(const struct plain *plain, uint32_t member)
{
	uint32_t weight = 0;

	for (uint32_t i = 1; i < MEMBERS; i++)
		weight += plain->counts[i] && is_below(plain, i, member);
	return weight;
}

static void check_tree(struct wkl_forest *forest, const struct plain *plain, uint32_t member)
{
	uint32_t root = root_of(plain, member), weight = weight_below(plain, root);

	assert_int_equal(wkl_forest_root(forest, member), root);
	assert_int_equal(wkl_forest_weight(forest, root), weight);
	if (!weight)
		return;

	uint32_t outer = wkl_forest_outer_waiter(forest, root);

	assert_true(plain->counts[outer] && is_below(plain, outer, root));
	assert_int_equal(weight_below(plain, outer), 0);
}

TEST(trees_agree_with_climbing_however_they_change)
{
	g_autoptr(GRand) chance = g_rand_new_with_seed(1);
	struct wkl_forest forest;
	struct plain plain = { 0 };

	assert_true(wkl_forest_init(&forest, MEMBERS));
	for (int round = 0; round < ROUNDS; round++) {
		uint32_t member = g_rand_int_range(chance, 1, MEMBERS);
		// The later rounds make long chains.
		uint32_t other = round < ROUNDS / 2 ? (uint32_t)g_rand_int_range(chance, 1, MEMBERS)
						    : member % (MEMBERS - 1) + 1;

		if (plain.above[member] && !g_rand_int_range(chance, 0, 8)) {
			wkl_forest_cut(&forest, member);
			plain.above[member] = 0;
		} else if (!plain.above[member] && root_of(&plain, other) != member) {
			plain.above[member] = other;
			plain.counts[member] = g_rand_boolean(chance);
			wkl_forest_hang(&forest, member, other, plain.counts[member]);
		}
		check_tree(&forest, &plain, member);
		check_tree(&forest, &plain, other);
	}
	wkl_forest_clear(&forest);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(trees_agree_with_climbing_however_they_change),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
