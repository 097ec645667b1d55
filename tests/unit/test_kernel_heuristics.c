/* Each guess of the kernel model: a case where it fires, and a like one where it must not. */

#include "kernel/heuristics.h"
#include "unit.h"

static struct wkl_texts texts;

static const struct wkl_text *text(const char *bytes)
{
	return wkl_texts_intern(&texts, bytes, SIZE_MAX);
}

static struct wkl_thread thread(const char *name, int32_t pid, enum wkl_state state)
{
	return (struct wkl_thread){ .name = text(name), .pid = pid, .state = state };
}

TEST(programs_are_not_taken_for_kernel_threads)
{
	assert_true(wkl_serves_interrupts(text("irq/24-ahci")));
	assert_false(wkl_serves_interrupts(text("irqbalance")));
	assert_true(wkl_is_kworker(text("kworker/0:1")));
	assert_false(wkl_is_kworker(text("kworkerds")));
	assert_true(wkl_is_migration_thread(text("migration/3")));
	assert_false(wkl_is_migration_thread(text("migrations")));
	assert_true(wkl_is_kernel_name(text("watchdog/1")));
	assert_false(wkl_is_kernel_name(text("watchdog")));
	assert_false(wkl_is_kernel_name(NULL));
}

TEST(a_preempted_program_is_not_idle)
{
	assert_int_equal(wkl_guess_departure(text("rcu_sched")), WKL_LEAVES_SLEEPING);
	assert_int_equal(wkl_guess_departure(text("worker")), WKL_LEAVES_RUNNABLE);
	assert_int_equal(wkl_guess_departure(NULL), WKL_LEAVES_RUNNABLE);
}

TEST(a_few_stray_ids_are_no_namespace)
{
	assert_true(wkl_ids_are_foreign(500, 1000));
	assert_false(wkl_ids_are_foreign(30, 1000));
	assert_false(wkl_ids_are_foreign(0, 0));
}

TEST(a_reused_tid_is_no_exec)
{
	const struct wkl_thread leader = { .state = WKL_STATE_DEAD, .died = 5 * WKL_SECOND };
	const struct wkl_thread older = { .born = WKL_SECOND };
	const struct wkl_thread younger = { .born = leader.died + WKL_MICROSECOND };

	assert_true(wkl_may_be_exec_takeover(&leader, &older, leader.died + WKL_MILLISECOND));
	assert_false(wkl_may_be_exec_takeover(&leader, &older, leader.died + 10 * WKL_SECOND));
	assert_false(wkl_may_be_exec_takeover(&leader, &younger, leader.died + WKL_MILLISECOND));
}

TEST(reused_memory_is_not_the_same_packet)
{
	const int64_t soon = 20 * WKL_MICROSECOND;

	assert_true(wkl_sizes_match(1514, 1500));
	assert_false(wkl_sizes_match(1500, 1514));
	assert_true(wkl_is_handed_straight_on(text("lo"), text("lo"), false, soon));
	assert_false(wkl_is_handed_straight_on(text("eth0"), text("eth0"), true, soon));
	assert_true(wkl_is_handed_straight_on(text("veth0"), text("veth1"), true, soon));
	assert_false(wkl_is_handed_straight_on(text("veth0"), text("veth1"), false, soon));
	assert_false(wkl_is_handed_straight_on(text("veth0"), text("veth1"), true, WKL_SECOND));
}

TEST(handlers_go_by_whole_words)
{
	assert_int_equal(wkl_kind_of_handler("nvme0q1"), WKL_WAKER_DISK);
	assert_int_equal(wkl_kind_of_handler("adc_data_ready"), WKL_WAKER_INTERRUPT);
	assert_int_equal(wkl_kind_of_handler("virtio1-req.0"), WKL_WAKER_DISK);
	assert_int_equal(wkl_kind_of_handler("virtio0-input.0"), WKL_WAKER_INTERRUPT);
	assert_int_equal(wkl_kind_of_handler("arch_timer"), WKL_WAKER_TIMER);
	assert_int_equal(wkl_kind_of_handler("usb-retimer"), WKL_WAKER_INTERRUPT);
}

TEST(an_interrupts_thread_may_wait_for_a_lock)
{
	struct wkl_thread handler = thread("irq/24-ahci", 90, WKL_STATE_SLEEPING);
	struct wkl_thread timers = thread("ktimers/0", 15, WKL_STATE_SLEEPING);

	assert_string_equal(wkl_handler_that_must_wake(&handler), "ahci");
	assert_int_equal(wkl_kind_that_must_wake(&timers), WKL_WAKER_TIMER);
	handler.state = timers.state = WKL_STATE_UNINTERRUPTIBLE;
	assert_null(wkl_handler_that_must_wake(&handler));
	assert_int_equal(wkl_kind_that_must_wake(&timers), WKL_WAKER_UNKNOWN);
}

TEST(a_completion_does_not_wake_a_bystander)
{
	const struct wkl_thread reader = thread("dd", 10, WKL_STATE_UNINTERRUPTIBLE);
	const struct wkl_thread sleeper = thread("sleep", 20, WKL_STATE_SLEEPING);
	const int64_t age = 300 * WKL_MICROSECOND, now = WKL_SECOND;

	assert_true(wkl_delivery_explains(WKL_WAKER_DISK, age, now, &reader, &reader));
	assert_false(wkl_delivery_explains(WKL_WAKER_DISK, age, now, &sleeper, &reader));
	assert_false(wkl_delivery_explains(WKL_WAKER_DISK, 20 * age, now, &reader, &reader));
	assert_true(wkl_delivery_explains(WKL_WAKER_NETWORK, age, now, &sleeper, NULL));
	assert_false(wkl_delivery_explains(WKL_WAKER_NETWORK, age, now, &reader, NULL));
}

TEST(a_usual_dispatch_is_no_starvation)
{
	assert_true(wkl_is_starved(5 * WKL_MILLISECOND, WKL_SECOND));
	assert_false(wkl_is_starved(30 * WKL_MICROSECOND, 40 * WKL_MICROSECOND));
	assert_false(wkl_is_starved(200 * WKL_MICROSECOND, WKL_SECOND));
}

TEST(other_stages_of_a_suspend_are_not_off)
{
	assert_true(wkl_is_machine_off("machine_suspend", WKL_MILLISECOND));
	assert_false(wkl_is_machine_off("sync_filesystems", 5 * WKL_SECOND));
	assert_true(wkl_is_machine_off(NULL, 5 * WKL_SECOND));
	assert_false(wkl_is_machine_off(NULL, 20 * WKL_MILLISECOND));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(programs_are_not_taken_for_kernel_threads),
		cmocka_unit_test(a_preempted_program_is_not_idle),
		cmocka_unit_test(a_few_stray_ids_are_no_namespace),
		cmocka_unit_test(a_reused_tid_is_no_exec),
		cmocka_unit_test(reused_memory_is_not_the_same_packet),
		cmocka_unit_test(handlers_go_by_whole_words),
		cmocka_unit_test(an_interrupts_thread_may_wait_for_a_lock),
		cmocka_unit_test(a_completion_does_not_wake_a_bystander),
		cmocka_unit_test(a_usual_dispatch_is_no_starvation),
		cmocka_unit_test(other_stages_of_a_suspend_are_not_off),
	};
	int failures = cmocka_run_group_tests(tests, NULL, NULL);

	wkl_texts_clear(&texts);
	return failures;
}
