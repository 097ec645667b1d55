/* Names of interrupts, devices and peers, found by number so that each is formatted only once. */

#include "kernel/machine.h"

uint32_t wkl_label_set(struct wkl_machine *machine, uint64_t key, const char *format, ...)
{
	g_autofree char *bytes = WKL_FORMAT_ARGUMENTS(format);

	const struct wkl_text *text = wkl_texts_intern(&machine->model->texts, bytes, SIZE_MAX);

	if (text && text->index < 1U << WKL_OBJECT_BITS &&
	    wkl_map_put(&machine->labels, key, text->index))
		return text->index;
	machine->failed = true;
	return 0;
}

uint32_t wkl_label_word(struct wkl_machine *machine, const char *word)
{
	return wkl_label(machine, wkl_label_key(WKL_LABEL_WORD, (uintptr_t)word), "%s", word);
}

uint64_t wkl_mix(uint64_t a, uint64_t b)
{
	unsigned __int128 product =
		(unsigned __int128)(a ^ 0x9e3779b97f4a7c15) * 0xd6e8feb86659fd93;

	return ((uint64_t)product ^ (uint64_t)(product >> 64)) + b;
}

uint64_t wkl_mix_bytes(uint64_t seed, const uint8_t *bytes, size_t size)
{
	for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
		uint64_t word = 0;

		memcpy(&word, bytes + at, MIN(size - at, sizeof(word)));
		seed = wkl_mix(seed, word);
	}
	return wkl_mix(seed, size);
}

uint32_t wkl_label_bytes(struct wkl_machine *machine, struct wkl_bytes bytes)
{
	int length = bytes.start
			     ? (int)strnlen((const char *)bytes.start, MIN(bytes.size, UINT8_MAX))
			     : 0;

	if (!length)
		return 0;

	uint64_t key = wkl_mix_bytes(WKL_LABEL_BYTES, bytes.start, length);

	return wkl_label(machine, key, "%.*s", length, (const char *)bytes.start);
}
