/*
 * Makes a long perf.data from a short one by playing its records several times,
 * each copy shifted in time.  For measuring how time and memory grow: at each
 * seam the switches do not join up, as after a loss, and thread ids are reused.
 *
 * usage: stretch IN COPIES OUT
 *
 * IN is a trusted, uncompressed, native-endian file-mode recording whose events
 * all sample IDENTIFIER, IP, TID, TIME and CPU, as "perf sched record" does.
 */
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define CHECK(ok)                                                      \
	do {                                                           \
		if (!(ok)) {                                           \
			fprintf(stderr, "stretch: failed: %s\n", #ok); \
			exit(1);                                       \
		}                                                      \
	} while (0)
#define NEEDED                                                                          \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | \
	 PERF_SAMPLE_CPU)
#define FIRST_USER_RECORD 64

struct section {
	uint64_t offset, size;
};

struct header {
	uint64_t magic, size, attr_size;
	struct section attrs, data, event_types;
	uint64_t features[4];
};

/* The record's timestamp, or NULL if it has none. */
static uint64_t *time_of(struct perf_event_header *record)
{
	if (record->type >= FIRST_USER_RECORD)
		return NULL;
	uint64_t *words = (uint64_t *)record;
	uint64_t *time =
		record->type == PERF_RECORD_SAMPLE ? words + 4 : words + record->size / 8 - 3;

	return *time ? time : NULL;
}

int main(int argc, char **argv)
{
	struct stat st;

	CHECK(argc == 4);
	int in = open(argv[1], O_RDONLY), copies = atoi(argv[2]);
	FILE *out = fopen(argv[3], "w");

	CHECK(in >= 0 && out && copies > 0 && !fstat(in, &st));
	char *file = mmap(NULL, st.st_size, PROT_READ | PROT_WRITE, MAP_PRIVATE, in, 0);

	CHECK(file != MAP_FAILED);
	struct header *header = (struct header *)file;
	char *data = file + header->data.offset, *end = data + header->data.size;

	for (uint64_t at = 0; at < header->attrs.size; at += header->attr_size) {
		uint64_t type =
			((struct perf_event_attr *)(file + header->attrs.offset + at))->sample_type;

		CHECK((type & NEEDED) == NEEDED &&
		      !(type & (PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID)));
	}

	uint64_t first = UINT64_MAX, last = 0;

	for (char *p = data; p < end; p += ((struct perf_event_header *)p)->size) {
		uint64_t *time = time_of((struct perf_event_header *)p);

		if (time && *time < first)
			first = *time;
		if (time && *time > last)
			last = *time;
	}

	uint64_t added = (copies - 1) * header->data.size;
	struct section *feature = (struct section *)end;

	for (int word = 0; word < 4; word++)
		for (int n = __builtin_popcountll(header->features[word]); n; n--)
			feature++->offset += added;
	header->data.size += added;
	fwrite(file, 1, data - file, out);

	for (int copy = 0; copy < copies; copy++) {
		fwrite(data, 1, end - data, out);
		for (char *p = data; p < end; p += ((struct perf_event_header *)p)->size) {
			struct perf_event_header *record = (struct perf_event_header *)p;
			uint64_t *time = time_of(record), shift = last - first + 1000;

			if (time)
				*time += shift;
			if (time &&
			    (record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_EXIT))
				((uint64_t *)record)[3] += shift;
		}
	}
	fwrite(end, 1, file + st.st_size - end, out);
	CHECK(!ferror(out) && !fclose(out));
	return 0;
}
