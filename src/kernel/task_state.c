#include "kernel/task_state.h"

#define VERSION(major, minor) ((major)*1000 + (minor))

enum {
	/* The same in every kernel. */
	BIT_SLEEPING = 0x1,
	BIT_UNINTERRUPTIBLE = 0x2,
	BITS_STOPPED = 0x4 | 0x8,
	BITS_EXITED = 0x10 | 0x20,
	/* Dead until 4.13, parked since. */
	BIT_6 = 0x40,
	/* Wake-kill until 4.13; since then idle as reported, but dead in the raw state. */
	BIT_7 = 0x80,
	BIT_PREEMPTED_SINCE_4_14 = 0x100,
	/* Preempted until 3.8, then parked until 4.13. */
	BIT_9 = 0x200,
	/* With D it is idle, since 4.2. */
	BIT_NO_LOAD = 0x400,
	BITS_PREEMPTED_3_9_TO_4_13 = 0x400 | 0x800 | 0x1000,
};

void wkl_state_evidence_add(struct wkl_state_evidence *evidence, uint64_t value, bool from_idle)
{
	*(value & (value - 1) ? &evidence->combined_bits : &evidence->single_bits) |= value;
	evidence->idle_switches += from_idle;
	evidence->idle_sleeps += from_idle && value == BIT_SLEEPING;
}

uint64_t wkl_state_from_letters(struct wkl_bytes letters)
{
	static const uint16_t bits[UINT8_MAX + 1] = {
		['S'] = 0x1,
		['D'] = 0x2,
		['T'] = 0x4,
		['t'] = 0x8,
		['Z'] = 0x10,
		['X'] = 0x20,
		['x'] = BIT_6,
		['W'] = BIT_7,
		['K'] = BIT_7,
		['P'] = BIT_7,
		['I'] = BIT_7,
		['N'] = BIT_NO_LOAD,
		['+'] = BIT_PREEMPTED_SINCE_4_14,
	};
	uint64_t value = 0;

	for (uint32_t i = 0; i < letters.size && letters.start[i]; i++)
		value |= bits[letters.start[i]];
	return value & BIT_PREEMPTED_SINCE_4_14 ?: value;
}

/* Reads the pairs such as `{ 0x02, "D" }`. A bit above all of them marks preemption. */
static bool read_format(struct wkl_state_code *code, const char *format)
{
	uint64_t highest = 0;

	for (const char *brace = format ? strchr(format, '{') : NULL; brace;
	     brace = strchr(brace + 1, '{')) {
		char *end;
		uint64_t bit = g_ascii_strtoull(brace + 1, &end, 0);

		end += strspn(end, " ,");
		if (!bit || end[0] != '"' || !end[1] || end[2] != '"')
			continue;
		highest = MAX(highest, bit);
		if (strchr("XZx", end[1]))
			code->dead |= bit;
		else if (strchr("STtPI", end[1]))
			code->sleeping |= bit;
		else if (end[1] == 'D')
			code->uninterruptible |= bit;
		else if (end[1] == 'N')
			code->no_load |= bit;
	}
	code->preempted = ~(highest * 2 - 1);
	return code->dead && code->sleeping && code->uninterruptible;
}

bool wkl_state_format_is_complete(const char *print_format)
{
	struct wkl_state_code code = { 0 };

	return read_format(&code, print_format);
}

/* 0 if it is not known. */
static uint64_t parse_version(const char *release)
{
	char *end = NULL;
	uint64_t major = release ? g_ascii_strtoull(release, &end, 10) : 0;

	return major && *end == '.' ? VERSION(major, g_ascii_strtoull(end + 1, NULL, 10)) : 0;
}

static void infer(struct wkl_state_code *code, uint64_t version, bool letters,
		  const struct wkl_state_evidence *evidence)
{
	uint64_t alone = evidence->single_bits;
	// Since 4.14 the kernel reports one bit at most, but LTTng long kept writing the raw state.
	bool raw = evidence->combined_bits || alone >= BIT_9;
	bool since_4_14 = version ? version >= VERSION(4, 14)
				  : alone & BIT_7 || (!letters && alone & BIT_PREEMPTED_SINCE_4_14);
	bool bit_9_is_parked = version ? version >= VERSION(3, 9) && !since_4_14
				       : alone & BITS_PREEMPTED_3_9_TO_4_13;

	code->preempted = 0;
	code->uninterruptible = BIT_UNINTERRUPTIBLE;
	code->no_load = BIT_NO_LOAD;
	code->sleeping =
		BIT_SLEEPING | BITS_STOPPED | BIT_6 | BIT_7 | (bit_9_is_parked ? BIT_9 : 0);
	code->dead = BITS_EXITED;
	if (!since_4_14 && !code->shifted)
		code->dead |= BIT_6;
	if (since_4_14 && raw && !letters)
		code->dead |= BIT_7;
}

void wkl_state_code_init(struct wkl_state_code *code, const char *print_format,
			 const char *kernel_release, bool letters,
			 const struct wkl_state_evidence *evidence)
{
	*code = (struct wkl_state_code){ .shifted = evidence->idle_sleeps * 2 >
						    evidence->idle_switches };
	if (letters || !read_format(code, print_format))
		infer(code, parse_version(kernel_release), letters, evidence);
	for (uint64_t value = 0; value < WKL_COMMON_STATES; value++)
		code->common[value] = wkl_state_decode_rare(code, value);
}

enum wkl_departure wkl_state_decode_rare(const struct wkl_state_code *code, uint64_t value)
{
	if (code->shifted) {
		// Printed as letters, that value is past the end of the table and comes out as R.
		if (!value || value == BIT_PREEMPTED_SINCE_4_14)
			return WKL_LEAVES_RUNNABLE_OR_IDLE;
		value >>= 1;
	}
	if (value & code->preempted)
		return WKL_LEAVES_RUNNABLE;
	if (value & code->dead && !(value & (BIT_SLEEPING | BIT_UNINTERRUPTIBLE | BITS_STOPPED)))
		return WKL_LEAVES_DEAD;
	if (value & code->uninterruptible)
		return value & code->no_load ? WKL_LEAVES_SLEEPING : WKL_LEAVES_UNINTERRUPTIBLE;
	return value & code->sleeping ? WKL_LEAVES_SLEEPING : WKL_LEAVES_RUNNABLE;
}
