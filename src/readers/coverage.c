#include "readers/coverage.h"

struct wkl_error *wkl_coverage_add_events(struct wkl_coverage *coverage, struct wkl_source *source,
					  struct wkl_cpu_extent extent)
{
	if (coverage->open_loss)
		source->losses.items[coverage->open_loss - 1].end = extent.first;
	coverage->open_loss = 0;
	coverage->last = extent.last;
	return wkl_source_cover(source, coverage->cpu, extent);
}

static int64_t plausible(int64_t count)
{
	return count > 0 && count <= WKL_MAX_LOST_COUNT ? count : WKL_UNKNOWN_COUNT;
}

struct wkl_error *wkl_coverage_add_gap(struct wkl_coverage *coverage, struct wkl_source *source,
				       enum wkl_loss_kind kind, int64_t count)
{
	count = plausible(count);
	if (coverage->open_loss) {
		struct wkl_loss *loss = &source->losses.items[coverage->open_loss - 1];
		bool counted = loss->count != WKL_UNKNOWN_COUNT && count != WKL_UNKNOWN_COUNT;

		loss->count = counted ? plausible(loss->count + count) : MAX(loss->count, count);
		loss->kind = MAX(loss->kind, kind);
		return NULL;
	}

	struct wkl_loss loss = { .start = coverage->last,
				 .end = WKL_NO_TIME,
				 .count = count,
				 .cpu = coverage->cpu,
				 .kind = kind };

	WKL_TRY_ALLOC(wkl_array_append(&source->losses, loss));
	coverage->open_loss = source->losses.count;
	if (kind == WKL_LOSS_OVERWRITTEN)
		coverage->leading_loss = source->losses.count;
	// A buffer that loses events again was being drained, by a recorder that fell behind.
	if (kind == WKL_LOSS_DROPPED && coverage->leading_loss)
		source->losses.items[coverage->leading_loss - 1].kind = WKL_LOSS_DROPPED;
	return NULL;
}
