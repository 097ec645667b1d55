#include "event/merge.h"
#include "unit.h"

#define NO_BLOCK SIZE_MAX

/* Each event's pid is its block, and its tid its place there. */
struct made_up_source {
	struct wkl_source source;
	int32_t block_size, span;
	bool shuffled;
	size_t failing_block, late_block;
};

static struct wkl_error *decode(const struct wkl_source *source, size_t block,
				struct wkl_event_buffer *buffer)
{
	const struct made_up_source *made = (const struct made_up_source *)source;
	g_autoptr(GRand) chance = g_rand_new_with_seed(block);

	if (block == made->failing_block)
		return wkl_error_new("unreadable");
	// Every third block has nothing that is subscribed to.
	for (int32_t i = 0; block % 3 != 2 && i < made->block_size; i++) {
		int64_t offset = made->shuffled ? g_rand_int_range(chance, 0, made->span)
						: (int64_t)i * made->span / made->block_size;
		struct wkl_event event = { .time = source->block_times.items[block] + offset,
					   .pid = (int32_t)block,
					   .tid = i,
					   .type = 1 };

		if (block == made->late_block && !i)
			event.time = -1;
		WKL_TRY_ALLOC(wkl_array_append(&buffer->events, event));
	}
	return NULL;
}

static void clear(G_GNUC_UNUSED struct wkl_source *source)
{
}

static struct made_up_source *make(size_t blocks, int32_t block_size, int32_t span)
{
	static const struct wkl_source_ops ops = { .decode = decode, .clear = clear };
	struct made_up_source *made = wkl_source_new(sizeof(*made), &ops, "made up");
	g_autoptr(GRand) chance = g_rand_new_with_seed(blocks);

	made->block_size = block_size;
	made->span = span;
	made->failing_block = made->late_block = NO_BLOCK;
	assert_null(
		wkl_source_add_type(&made->source, wkl_event_type_new("event", WKL_ROLE_EVENT)));
	wkl_event_type_subscribe(made->source.types.items[1], WKL_SUBSCRIBE_EVENTS);
	for (size_t i = 0; i < blocks; i++)
		assert_true(wkl_array_append(&made->source.block_times,
					     g_rand_int_range(chance, 0, 1000)));
	return made;
}

static bool precedes(const struct wkl_event *a, const struct wkl_event *b)
{
	if (a->time != b->time)
		return a->time < b->time;
	return a->pid != b->pid ? a->pid < b->pid : a->tid < b->tid;
}

struct outcome {
	size_t events, out_of_order, late;
	struct wkl_error *error;
};

/* Frees the source. */
static struct outcome merge_all(struct made_up_source *made, unsigned threads)
{
	WKL_AUTO(wkl_source) struct wkl_source *source = &made->source;
	WKL_AUTO(wkl_pool) struct wkl_pool *pool = wkl_pool_new(threads);
	WKL_AUTO(wkl_merge) struct wkl_merge *merge = NULL;
	struct wkl_event last = { .time = INT64_MIN };
	struct wkl_event_batch batch;
	struct outcome outcome = { 0 };

	assert_null(wkl_merge_new(source, pool, &merge));
	while (!(outcome.error = wkl_merge_next(merge, &batch)) && batch.count) {
		for (size_t i = 0; i < batch.count; i++) {
			outcome.out_of_order += !precedes(&last, batch.events[i]);
			last = *batch.events[i];
		}
		outcome.events += batch.count;
	}
	outcome.late = wkl_merge_tally(merge)->late;
	return outcome;
}

TEST(each_event_comes_once_by_time_then_by_file_order)
{
	static const size_t counts[] = { 0, 1, 2, 5, 64, 300 };
	static const int32_t sizes[] = { 1, 700 }, spans[] = { 1, 30, 100000 };

	for (size_t i = 0; i < G_N_ELEMENTS(counts) * 24; i++) {
		size_t blocks = counts[i / 24];
		int32_t size = sizes[i % 2];
		struct made_up_source *made = make(blocks, size, spans[i / 2 % 3]);

		made->shuffled = i / 6 % 2;

		struct outcome outcome = merge_all(made, i / 12 % 2 ? 4 : 1);

		assert_null(outcome.error);
		assert_int_equal(outcome.events, (blocks - blocks / 3) * size);
		assert_int_equal(outcome.out_of_order + outcome.late, 0);
	}
}

TEST(an_event_earlier_than_its_block_claimed_is_delivered_and_counted)
{
	struct made_up_source *made = make(30, 100, 10);

	made->late_block = 0;
	made->source.block_times.items[0] = 5000;

	struct outcome outcome = merge_all(made, 2);

	assert_int_equal(outcome.events, 20 * 100);
	assert_int_equal(outcome.late, 1);
}

TEST(a_decoders_error_ends_the_merge)
{
	for (unsigned threads = 1; threads <= 4; threads++) {
		struct made_up_source *made = make(100, 100, 10);

		made->failing_block = 40;

		struct outcome outcome = merge_all(made, threads);

		assert_true(outcome.error && strstr(outcome.error->message, "unreadable"));
		wkl_error_free(outcome.error);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_event_comes_once_by_time_then_by_file_order),
		cmocka_unit_test(an_event_earlier_than_its_block_claimed_is_delivered_and_counted),
		cmocka_unit_test(a_decoders_error_ends_the_merge),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
