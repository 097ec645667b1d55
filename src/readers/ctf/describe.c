#include "readers/ctf/describe.h"

static bool applies(const struct wkl_ctf_class *class, const struct wkl_ctf_range *range,
		    uint64_t value)
{
	if (!class->is_bit_map)
		return wkl_ctf_is_between(value, range->low, range->high);
	return range->low < 64 &&
	       (value & wkl_ctf_mask(MIN(range->high, 63) + 1)) >> range->low != 0;
}

/* Several labels are joined by '|'. */
static void describe_labels(struct wkl_values *values, const struct wkl_ctf_class *class,
			    uint64_t value)
{
	g_autoptr(GString) joined = NULL;
	const char *last = NULL;

	WKL_FOR_EACH (range, &class->labels) {
		if (!applies(class, range, value) || range->label == last)
			continue;
		if (last) {
			joined = joined ?: g_string_new(last);
			g_string_append(g_string_append_c(joined, '|'), range->label);
		}
		last = range->label;
	}
	if (last)
		wkl_values_add_text(values, "label", joined ? joined->str : last, SIZE_MAX);
}

static enum wkl_value_kind number_kind(const struct wkl_ctf_class *class, uint64_t value)
{
	if (class->kind == WKL_CTF_REAL)
		return WKL_VALUE_REAL;
	if (class->kind == WKL_CTF_BOOLEAN)
		return WKL_VALUE_BOOLEAN;
	if (class->is_signed && (int64_t)value < 0)
		return WKL_VALUE_SIGNED;
	return class->hex ? WKL_VALUE_HEX : WKL_VALUE_UNSIGNED;
}

void wkl_ctf_describe_number(struct wkl_values *values, const struct wkl_ctf_node *node,
			     uint64_t value)
{
	const struct wkl_ctf_class *class = node->class;
	enum wkl_value_kind kind = number_kind(class, value);

	if (!class->labels.count) {
		wkl_values_add(values, node->name, kind,
			       kind == WKL_VALUE_BOOLEAN ? !!value : value);
		return;
	}
	wkl_values_add(values, node->name, WKL_VALUE_OPEN_RECORD, 0);
	wkl_values_add(values, "value", kind, value);
	describe_labels(values, class, value);
	wkl_values_close(values);
}

/* NULL if it is not valid. */
static char *convert_wide_text(const struct wkl_ctf_node *node, const uint8_t *bytes, size_t size)
{
	static const char *const encodings[2][2] = { { "UTF-16LE", "UTF-16BE" },
						     { "UTF-32LE", "UTF-32BE" } };
	size_t unit = node->class->bits / 8, length = 0;

	while (length + unit <= size && wkl_load_integer(bytes + length, unit, false, false))
		length += unit;
	return g_convert((const char *)bytes, (gssize)length, "UTF-8",
			 encodings[unit == 4][node->big_endian], NULL, NULL, NULL);
}

void wkl_ctf_describe_bytes(struct wkl_values *values, const struct wkl_ctf_node *node,
			    const uint8_t *bytes, size_t size)
{
	bool is_text = node->kind != WKL_CTF_BLOB, is_wide = node->class->bits > 8;
	g_autofree char *converted =
		is_text && is_wide ? convert_wide_text(node, bytes, size) : NULL;

	if (converted)
		wkl_values_add_text(values, node->name, converted, SIZE_MAX);
	else if (is_text && !is_wide)
		wkl_values_add_text(values, node->name, bytes, size);
	else
		wkl_values_add_bytes(values, node->name, bytes, size);
}
