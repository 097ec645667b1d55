#include "readers/reader.h"

#include "readers/ctf/events.h"
#include "readers/ctf/fields.h"
#include "readers/ctf/metadata_file.h"
#include "readers/ctf/packets.h"

/* LTTng counts priorities from the first that is not real-time. */
#define LTTNG_PRIORITY_BIAS 100

static struct wkl_error *prepare(struct wkl_source *source)
{
	WKL_FOR_EACH (layout, &((struct wkl_ctf_recording *)source)->layouts)
		wkl_ctf_lay_out_records(*layout);
	return NULL;
}

static struct wkl_error *decode(const struct wkl_source *source, size_t block,
				struct wkl_event_buffer *buffer)
{
	return wkl_ctf_decode(&((const struct wkl_ctf_recording *)source)->blocks.items[block],
			      buffer);
}

static void clear(struct wkl_source *source)
{
	struct wkl_ctf_recording *recording = (struct wkl_ctf_recording *)source;

	WKL_FOR_EACH (file, &recording->files) {
		g_free(file->path);
		g_free(file->damage);
		wkl_error_free(file->error);
		wkl_file_clear(&file->file);
		wkl_array_clear(&file->packets);
		wkl_arena_clear(&file->arena);
	}
	WKL_FOR_EACH (trace, &recording->traces)
		g_free(trace->folder);
	WKL_FOR_EACH (layout, &recording->layouts)
		wkl_ctf_layout_free(*layout);
	wkl_array_clear(&recording->files);
	wkl_array_clear(&recording->traces);
	wkl_array_clear(&recording->layouts);
	wkl_array_clear(&recording->packets);
	wkl_array_clear(&recording->blocks);
	g_free(recording->root);
	wkl_tree_unref(recording->tree);
}

/* A copy of the first of two values that the environment has: LTTng's name for it, or perf's. */
static char *copy_value(const struct wkl_ctf_metadata *metadata, const char *name,
			const char *other)
{
	return g_strdup(wkl_ctf_metadata_value(metadata, name)
				?: wkl_ctf_metadata_value(metadata, other));
}

static char *name_recorder(const struct wkl_ctf_metadata *metadata)
{
	static const char *const parts[] = { "tracer_major", "tracer_minor", "tracer_patchlevel" };
	const char *name = wkl_ctf_metadata_value(metadata, "tracer_name"), *part;

	if (!name)
		return NULL;

	GString *text = g_string_new(name);

	for (size_t i = 0;
	     i < G_N_ELEMENTS(parts) && (part = wkl_ctf_metadata_value(metadata, parts[i])); i++)
		g_string_append_printf(text, "%c%s", i ? '.' : ' ', part);
	if (!strcmp(name, "perf") && (part = wkl_ctf_metadata_value(metadata, "version")))
		g_string_append_printf(text, " %s", part);
	return g_string_free(text, false);
}

/* LTTng's first releases do not name themselves, but only LTTng has `prev_tid`. */
static bool has_lttng_switch(const struct wkl_ctf_layout *layout)
{
	WKL_FOR_EACH (event, &layout->events)
		if (!strcmp(event->type->name, "sched_switch"))
			return wkl_event_type_field(event->type, "prev_tid");
	return false;
}

static void gather_facts(struct wkl_ctf_recording *recording)
{
	const struct wkl_ctf_layout *layout = recording->main->layout;
	const struct wkl_ctf_metadata *metadata = layout->metadata;
	struct wkl_trace_facts *facts = &recording->source.facts;

	facts->format = g_strdup(metadata->is_json ? "CTF 2" : "CTF 1.8");
	facts->recorder = name_recorder(metadata);
	facts->host = copy_value(metadata, "hostname", "host");
	facts->kernel = copy_value(metadata, "kernel_release", "release");
	facts->architecture = g_strdup(wkl_ctf_metadata_value(metadata, "machine"));
	if (layout->is_lttng)
		facts->boot_id = g_strdup(wkl_ctf_clock_uuid(layout));
	if (layout->is_lttng ? !layout->user_space : has_lttng_switch(layout))
		facts->priority_bias = LTTNG_PRIORITY_BIAS;
}

static bool recognises(const struct wkl_reader_input *input)
{
	if (input->is_folder)
		return wkl_ctf_folder_has_trace(input->tree, input->path);
	return wkl_ctf_is_metadata(input->head, input->head_size) ||
	       wkl_ctf_is_stream(input->head, input->head_size);
}

static struct wkl_error *open_recording(struct wkl_reader_input *input, struct wkl_source **result)
{
	static const struct wkl_source_ops ops = { .prepare = prepare,
						   .decode = decode,
						   .clear = clear };
	g_autofree char *name = g_path_get_basename(input->path);

	if (!input->is_folder && strcmp(name, WKL_CTF_METADATA_NAME) != 0)
		return wkl_error_new(
			"it is one file of a CTF trace; name the folder that holds the "
			"streams and their '" WKL_CTF_METADATA_NAME "'");

	struct wkl_ctf_recording *recording = wkl_source_new(sizeof(*recording), &ops, input->path);
	WKL_AUTO(wkl_source) struct wkl_source *source = &recording->source;

	recording->tree = wkl_tree_ref(input->tree);
	recording->root =
		input->is_folder ? g_strdup(input->path) : g_path_get_dirname(input->path);
	for (size_t end = strlen(recording->root); end > 1 && recording->root[end - 1] == '/';)
		recording->root[--end] = '\0';
	WKL_TRY(wkl_ctf_find_traces(recording, input->is_folder));
	WKL_FOR_EACH (layout, &recording->layouts) {
		WKL_TRY(wkl_ctf_add_types(*layout, source));
		WKL_TRY(wkl_ctf_find_short_headers(*layout));
		wkl_ctf_lay_out_records(*layout);
	}
	gather_facts(recording);
	wkl_ctf_align_clocks(recording);
	WKL_TRY(wkl_ctf_list_packets(recording, input->pool));
	WKL_TRY(wkl_ctf_scan(recording, input->pool));
	WKL_TRY(wkl_ctf_find_losses(recording));
	*result = g_steal_pointer(&source);
	return NULL;
}

const struct wkl_reader wkl_ctf_reader = { .what = "a CTF trace",
					   .recognises = recognises,
					   .open = open_recording };
