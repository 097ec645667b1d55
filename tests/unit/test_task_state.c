/* Traces with no print format. test_model_simulated.py covers those that have one. */

#include "kernel/task_state.h"
#include "unit.h"

#define R WKL_LEAVES_RUNNABLE
#define S WKL_LEAVES_SLEEPING
#define D WKL_LEAVES_UNINTERRUPTIBLE
#define X WKL_LEAVES_DEAD

/* The values beyond 0, 1, 2, 4 and 8 that a kernel writes, up to a 0. */
static const struct kernel {
	const char *release;
	struct meaning {
		uint64_t value;
		enum wkl_departure departure;
	} states[8];
} kernels[] = {
	{ "2.6.38", { { 64, X }, { 130, D }, { 132, S } } },
	{ "3.4.0", { { 64, X }, { 130, D }, { 0x200, R } } },
	{ "3.10.0", { { 64, X }, { 130, D }, { 0x200, S }, { 0x400, R } } },
	{ "4.4.0", { { 64, X }, { 130, D }, { 0x200, S }, { 0x402, S }, { 0x800, R } } },
	{ "4.9.0", { { 64, X }, { 130, D }, { 0x402, S }, { 0x1000, R } } },
	// LTTng's raw states.
	{ "4.15.0", { { 64, S }, { 128, X }, { 0x102, D }, { 0x402, S }, { 0x1000, R } } },
	{ "6.1.0-13-amd64", { { 16, X }, { 32, X }, { 64, S }, { 128, S }, { 0x100, R } } },
};

static void check(const struct kernel *kernel, const char *release)
{
	static const struct meaning always[] = { { 0, R }, { 1, S }, { 2, D }, { 4, S }, { 8, S } };
	struct wkl_state_evidence evidence = { 0 };
	struct wkl_state_code code;

	wkl_state_evidence_add(&evidence, 0, true);
	for (const struct meaning *state = kernel->states; state->value; state++)
		wkl_state_evidence_add(&evidence, state->value, false);
	wkl_state_code_init(&code, NULL, release, false, &evidence);
	for (size_t i = 0; i < G_N_ELEMENTS(always); i++)
		assert_int_equal(wkl_state_decode(&code, always[i].value), always[i].departure);
	for (const struct meaning *state = kernel->states; state->value; state++)
		if (wkl_state_decode(&code, state->value) != state->departure)
			fail_msg("Linux %s: state %d is misread", kernel->release,
				 (int)state->value);
}

TEST(the_version_tells_the_bits)
{
	for (size_t i = 0; i < G_N_ELEMENTS(kernels); i++)
		check(&kernels[i], kernels[i].release);
}

TEST(the_values_alone_tell_the_bits)
{
	for (size_t i = 0; i < G_N_ELEMENTS(kernels); i++)
		check(&kernels[i], NULL);
}

TEST(an_idle_task_that_sleeps_shows_that_the_bits_are_shifted)
{
	struct wkl_state_evidence evidence = { 0 };
	struct wkl_state_code code;

	wkl_state_evidence_add(&evidence, 1, true);
	wkl_state_code_init(&code, NULL, "4.14.20", false, &evidence);
	assert_int_equal(wkl_state_decode(&code, 1), R);
	assert_int_equal(wkl_state_decode(&code, 2), S);
	assert_int_equal(wkl_state_decode(&code, 4), D);
	assert_int_equal(wkl_state_decode(&code, 64), X);
	assert_int_equal(wkl_state_decode(&code, 128), S);
}

TEST(letters_mean_the_same_on_any_kernel)
{
	static const struct {
		const char *letters;
		enum wkl_departure departure;
	} cases[] = {
		{ "R", R },   { "R+", R }, { "S+", R }, { "S", S },   { "T", S },
		{ "t", S },   { "I", S },  { "P", S },	{ "D|N", S }, { "D", D },
		{ "D|K", D }, { "X", X },  { "Z", X },	{ "x", X },
	};
	static const char *const releases[] = { NULL, "3.10.0", "6.1.0" };

	for (size_t i = 0; i < G_N_ELEMENTS(cases) * G_N_ELEMENTS(releases); i++) {
		const char *letters = cases[i / 3].letters, *release = releases[i % 3];
		uint64_t value = wkl_state_from_letters(
			(struct wkl_bytes){ (const uint8_t *)letters, strlen(letters) });
		struct wkl_state_evidence evidence = { 0 };
		struct wkl_state_code code;

		// Linux 4.14 dropped this letter.
		if (*letters == 'x' && i % 3 == 2)
			continue;
		wkl_state_evidence_add(&evidence, value, false);
		wkl_state_code_init(&code, NULL, release, true, &evidence);
		if (wkl_state_decode(&code, value) != cases[i / 3].departure)
			fail_msg("Linux %s: state %s is misread", release ?: "of unknown version",
				 letters);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_version_tells_the_bits),
		cmocka_unit_test(the_values_alone_tell_the_bits),
		cmocka_unit_test(an_idle_task_that_sleeps_shows_that_the_bits_are_shifted),
		cmocka_unit_test(letters_mean_the_same_on_any_kernel),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
