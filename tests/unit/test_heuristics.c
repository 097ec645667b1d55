/* The guesses of the readers and of counts: where each fires, and where it must not. */

#include "counts/heuristics.h"
#include "readers/heuristics.h"
#include "unit.h"

#define SEEN(...) (&(struct wkl_printing){ __VA_ARGS__ })

TEST(perfs_child_has_one_of_its_names)
{
	assert_true(wkl_guess_perf_child("perf-exec"));
	assert_true(wkl_guess_perf_child("perf_5.10"));
	assert_false(wkl_guess_perf_child("perforce"));
}

TEST(sleep_is_the_workload_if_only_it_was_followed)
{
	assert_true(wkl_guess_workload_is_timer(true, false));
	assert_false(wkl_guess_workload_is_timer(true, true));
}

TEST(a_few_damaged_records_do_not_refute_formats)
{
	assert_true(wkl_guess_wrong_formats(900, 100));
	assert_false(wkl_guess_wrong_formats(1000, 3));
}

TEST(old_lttng_may_stray_by_a_second)
{
	assert_true(wkl_guess_packet_slack_ms(true) > 1000);
	assert_false(wkl_guess_packet_slack_ms(false) > 1000);
}

TEST(a_damaged_stream_is_no_stray_file)
{
	assert_true(wkl_guess_stray_file("notes.txt", false));
	assert_false(wkl_guess_stray_file("channel0_3", false));
	assert_false(wkl_guess_stray_file("stream", true));
}

TEST(the_kernels_own_flags_are_no_filler)
{
	assert_true(wkl_guess_filler_flags("[000] .... 1.0", 14));
	assert_false(wkl_guess_filler_flags("[000] d..2 1.0", 14));
}

TEST(a_newline_in_a_name_is_no_wrapping)
{
	assert_true(wkl_guess_wrapped_lines(SEEN(.switches = 100, .wrapped_switches = 90)));
	assert_false(wkl_guess_wrapped_lines(SEEN(.switches = 100, .wrapped_switches = 5)));
}

TEST(a_few_strange_lines_are_no_other_tool)
{
	assert_true(wkl_guess_other_tool(SEEN(.events = 2, .strange = 50)));
	assert_false(wkl_guess_other_tool(SEEN(.events = 100, .strange = 3)));
}

TEST(times_slightly_out_of_order_are_no_differences)
{
	assert_true(wkl_guess_delta_times(SEEN(.events = 100, .steps_back = 50, .most = 900)));
	assert_false(wkl_guess_delta_times(
		SEEN(.events = 100, .steps_back = 50, .least = 890, .most = 900)));
}

TEST(one_line_without_a_cpu_is_no_missing_column)
{
	assert_true(wkl_guess_no_cpu_column(SEEN(.switches = 9, .switches_without_cpu = 9)));
	assert_false(wkl_guess_no_cpu_column(SEEN(.switches = 9, .switches_without_cpu = 1)));
}

TEST(the_tids_of_a_namespace_are_no_pids)
{
	assert_true(wkl_guess_no_tid_column(SEEN(.own_ids = 50, .other_ids = 50)));
	assert_false(wkl_guess_no_tid_column(SEEN(.other_ids = 100, .leaver_changes = 1)));
}

TEST(a_clock_as_large_as_its_running_time_is_in_nanoseconds)
{
	assert_true(wkl_guess_milliseconds(250, 250e6, false));
	assert_false(wkl_guess_milliseconds(250e6, 250e6, true));
	assert_false(wkl_guess_milliseconds(250, NAN, false));
}

TEST(only_events_multiplexed_alike_are_a_group)
{
	assert_true(wkl_guess_group_key(49.97));
	assert_false(wkl_guess_group_key(49.97) == wkl_guess_group_key(49.98));
	assert_false(wkl_guess_group_key(100));
}

TEST(a_figure_of_one_digit_gives_no_elapsed_time)
{
	assert_true(wkl_guess_elapsed_is_known(1 / 0.9985, 1 / 0.9975));
	assert_false(wkl_guess_elapsed_is_known(1 / 0.0025, 1 / 0.0015));
}

TEST(a_late_first_interval_is_no_cut_log)
{
	assert_true(wkl_guess_log_is_cut(60e9, 1e9));
	assert_false(wkl_guess_log_is_cut(60e6, 10e6));
}

TEST(one_duration_event_is_the_users_own)
{
	assert_true(wkl_guess_default_metrics(5));
	assert_false(wkl_guess_default_metrics(1));
}

TEST(a_short_span_shows_no_rate)
{
	assert_true(wkl_guess_span_shows_rate(4e6));
	assert_false(wkl_guess_span_shows_rate(20e3));
}

TEST(jitter_is_no_pause_of_the_counter)
{
	assert_true(wkl_guess_counter_paused(1.3e9, 2.6e9));
	assert_false(wkl_guess_counter_paused(2.59e9, 2.6e9));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(perfs_child_has_one_of_its_names),
		cmocka_unit_test(sleep_is_the_workload_if_only_it_was_followed),
		cmocka_unit_test(a_few_damaged_records_do_not_refute_formats),
		cmocka_unit_test(old_lttng_may_stray_by_a_second),
		cmocka_unit_test(a_damaged_stream_is_no_stray_file),
		cmocka_unit_test(the_kernels_own_flags_are_no_filler),
		cmocka_unit_test(a_newline_in_a_name_is_no_wrapping),
		cmocka_unit_test(a_few_strange_lines_are_no_other_tool),
		cmocka_unit_test(times_slightly_out_of_order_are_no_differences),
		cmocka_unit_test(one_line_without_a_cpu_is_no_missing_column),
		cmocka_unit_test(the_tids_of_a_namespace_are_no_pids),
		cmocka_unit_test(a_clock_as_large_as_its_running_time_is_in_nanoseconds),
		cmocka_unit_test(only_events_multiplexed_alike_are_a_group),
		cmocka_unit_test(a_figure_of_one_digit_gives_no_elapsed_time),
		cmocka_unit_test(a_late_first_interval_is_no_cut_log),
		cmocka_unit_test(one_duration_event_is_the_users_own),
		cmocka_unit_test(a_short_span_shows_no_rate),
		cmocka_unit_test(jitter_is_no_pause_of_the_counter),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
