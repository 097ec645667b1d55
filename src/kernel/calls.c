#include "kernel/calls.h"

#include "base/map.h"
#include "kernel/heuristics.h"
#include "kernel/holes.h"

#include <fnmatch.h>
#include <seccomp.h>

/* x32 programs set this in their calls' numbers. */
#define X32_BIT 0x40000000
#define MAX_ARGUMENTS 6

enum call_role {
	NEITHER,
	ENTRY,
	EXIT,
	SWITCH,
	EXEC
};

struct call_type {
	enum call_role role;
	/** The call's name, or NULL if `number` gives it. */
	const char *name;
	struct wkl_field *number;
	/** With `number`: one array of its arguments, or a field for each. NULL after the last. */
	struct wkl_field *arguments[MAX_ARGUMENTS + 1];
	/** libseccomp's token, or 0. */
	uint32_t architecture;
	uint32_t text;
	/** Its return is recorded; or at least the start of any call after it. */
	bool sees_exit, sees_next;
};

struct open_call {
	int64_t entered;
	uint32_t text;
	int32_t thread;
	int16_t cpu;
	bool sees_exit, has_returned;
	/** As recorded, or -1 for a call that came by its name. */
	int32_t number;
	/** An argument at `entered` or before showed that the thread runs a 64-bit program. */
	bool is_64_bit;
	bool has_arguments;
	uint64_t arguments[WKL_CALL_ARGUMENTS];
};

struct wkl_calls {
	const struct wkl_source *source;
	struct wkl_holes holes;
	WKL_ARRAY(struct call_type) types;
	/** From an architecture and a number to the index of a text. */
	struct wkl_map texts;
	/** From a key_of() to 1 + a place in `open`. */
	struct wkl_map places;
	WKL_ARRAY(struct open_call) open;
	/** The indexes of the texts "execve" and "execveat", once they have been met. */
	uint32_t execs[2];
	/** Likewise of "futex", the one call whose arguments are worth their cost. */
	uint32_t futex;
	bool has_exec_events;
};

static struct call_type read_type(const struct wkl_event_type *type)
{
	static const struct {
		const char *prefix;
		enum call_role role;
	} spellings[] = {
		{ "sys_enter", ENTRY },		 { "sys_exit", EXIT },
		{ "syscall_entry", ENTRY },	 { "syscall_exit", EXIT },
		{ "exit_syscall", EXIT },	 { "compat_syscall_entry", ENTRY },
		{ "compat_syscall_exit", EXIT },
	};
	const char *name = wkl_event_type_short_name(type);
	struct wkl_field *id = wkl_event_type_field(type, "id");

	for (size_t i = 0; i < G_N_ELEMENTS(spellings) && type->recorded && !type->user_space;
	     i++) {
		if (!g_str_has_prefix(name, spellings[i].prefix))
			continue;

		const char *rest = name + strlen(spellings[i].prefix);

		if (*rest == '_')
			return (struct call_type){ .role = spellings[i].role, .name = rest + 1 };
		if (!*rest && (spellings[i].role == EXIT || (id && id->kind == WKL_FIELD_INTEGER)))
			return (struct call_type){ .role = spellings[i].role, .number = id };
	}
	return (struct call_type){ .role = NEITHER };
}

bool wkl_source_has_calls(const struct wkl_source *source)
{
	WKL_FOR_EACH (type, &source->types)
		if (read_type(*type).role == ENTRY)
			return true;
	return false;
}

/* @p machine is as `uname -m` prints it. */
static uint32_t architecture_token(const char *machine)
{
	if (!machine)
		return 0;
	if (!fnmatch("i[3-6]86", machine, 0))
		return SCMP_ARCH_X86;
	if (!strcmp(machine, "arm64"))
		return SCMP_ARCH_AARCH64;
	return g_str_has_prefix(machine, "armv") ? SCMP_ARCH_ARM
						 : seccomp_arch_resolve_name(machine);
}

int wkl_call_number(const char *machine, const char *name)
{
	uint32_t architecture = architecture_token(machine);

	return architecture ? seccomp_syscall_resolve_name_arch(architecture, name) : -1;
}

/* Whose numbers a 32-bit process uses on this kernel; 0 if that is not known. */
static uint32_t narrowed(uint32_t architecture, int32_t number)
{
	switch (architecture) {
	case SCMP_ARCH_X86_64:
		return number & X32_BIT ? SCMP_ARCH_X32 : SCMP_ARCH_X86;
	case SCMP_ARCH_AARCH64:
		return SCMP_ARCH_ARM;
	default:
		return architecture & __AUDIT_ARCH_64BIT ? 0 : architecture;
	}
}

/* Whose numbers a process with addresses of so many bits uses; 0 if that is not known. */
static uint32_t numbering(uint32_t architecture, int32_t number, unsigned bits)
{
	bool kernel_is_64_bit = architecture & __AUDIT_ARCH_64BIT;

	if (bits == 32 || (architecture == SCMP_ARCH_X86_64 && number & X32_BIT))
		return narrowed(architecture, number);
	// A recorder under `linux32` states a 32-bit machine whatever the kernel is.
	return kernel_is_64_bit == (bits == 64) ? architecture : 0;
}

/* A 32-bit program's registers are widened with zeros, or on some machines with their sign. */
static bool needs_64_bits(int64_t value)
{
	return value > UINT32_MAX || value < INT32_MIN;
}

static bool has_wide_argument(const struct call_type *type, const struct wkl_event *event)
{
	for (struct wkl_field *const *field = type->arguments; *field; field++) {
		if (!wkl_field_is_present(*field, event))
			continue;
		if ((*field)->kind == WKL_FIELD_INTEGER) {
			if (needs_64_bits(wkl_field_integer(*field, event)))
				return true;
			continue;
		}

		struct wkl_bytes array = wkl_field_bytes(*field, event);

		for (size_t at = 0; at + sizeof(int64_t) <= array.size; at += sizeof(int64_t))
			if (needs_64_bits((int64_t)wkl_load_u64(array.start + at, (*field)->swap)))
				return true;
	}
	return false;
}

static bool read_arguments(const struct call_type *type, const struct wkl_event *event,
			   uint64_t arguments[WKL_CALL_ARGUMENTS])
{
	for (size_t i = 0; i < WKL_CALL_ARGUMENTS; i++) {
		bool in_array = *type->arguments && (*type->arguments)->kind == WKL_FIELD_ARRAY;
		const struct wkl_field *field = type->arguments[in_array ? 0 : i];

		if (!field || !wkl_field_is_present(field, event) ||
		    (in_array ? wkl_field_bytes(field, event).size < (i + 1) * sizeof(*arguments)
			      : field->kind != WKL_FIELD_INTEGER))
			return false;
		arguments[i] = in_array ? wkl_load_u64(wkl_field_bytes(field, event).start +
							       i * sizeof(*arguments),
						       field->swap)
					: (uint64_t)wkl_field_integer(field, event);
	}
	return true;
}

static void subscribe_to_arguments(struct call_type *own, const struct wkl_event_type *type)
{
	// The last three are those of futex(), where events go by their call's name.
	static const char *const names[] = { "args", "arg0", "arg1",  "arg2", "arg3",
					     "arg4", "arg5", "uaddr", "op",   "val" };
	size_t count = 0;

	for (size_t i = 0; i < G_N_ELEMENTS(names) && count < MAX_ARGUMENTS; i++) {
		struct wkl_field *field = wkl_event_type_field(type, names[i]);

		if (field &&
		    (field->kind == WKL_FIELD_INTEGER ||
		     (field->kind == WKL_FIELD_ARRAY && field->element_size == sizeof(int64_t)))) {
			field->subscribed = true;
			own->arguments[count++] = field;
		}
	}
}

/* Notes, for each entry of one trace, whether the trace shows when the call is over. */
static void find_exits(struct wkl_calls *calls, unsigned input)
{
	g_autoptr(GHashTable) exits = g_hash_table_new(g_str_hash, g_str_equal);
	size_t entries = 0;

	for (int pass = 0; pass < 2; pass++) {
		WKL_FOR_EACH (type, &calls->types) {
			if (calls->source->types.items[type - calls->types.items]->input != input)
				continue;
			if (!pass && type->role == EXIT)
				g_hash_table_add(exits, (char *)(type->name ?: ""));
			if (!pass && type->role == ENTRY)
				entries += type->name ? 1 : WKL_WILDCARD_CALLS;
			type->sees_exit = g_hash_table_contains(exits, "") ||
					  g_hash_table_contains(exits, type->name ?: "");
			type->sees_next = entries >= WKL_WILDCARD_CALLS;
		}
	}
}

struct wkl_error *wkl_calls_new(struct wkl_source *source, struct wkl_calls **result)
{
	WKL_AUTO(wkl_calls) struct wkl_calls *calls = g_new0(struct wkl_calls, 1);

	calls->source = source;
	WKL_TRY_ALLOC(wkl_holes_init(&calls->holes, source));
	WKL_FOR_EACH (type, &source->types) {
		struct call_type own = read_type(*type);
		struct wkl_meaning meaning = wkl_meaning_of(*type);

		if (own.role != NEITHER)
			wkl_meaning_subscribe(&meaning, *type);
		if (own.number && own.number->kind != WKL_FIELD_INTEGER)
			own.number = NULL;
		if (own.number)
			own.number->subscribed = true;
		if (own.role == ENTRY && (own.number || !g_strcmp0(own.name, "futex")))
			subscribe_to_arguments(&own, *type);
		if (own.role == ENTRY && own.number)
			own.architecture = architecture_token((*type)->source->facts.architecture);
		if (meaning.kind == WKL_MEANS_SWITCH)
			own.role = SWITCH;
		if (meaning.kind == WKL_MEANS_EXEC || meaning.kind == WKL_MEANS_EXEC_RECORD)
			own.role = EXEC;
		calls->has_exec_events |= own.role == EXEC && (*type)->recorded;
		WKL_TRY_ALLOC(wkl_array_append(&calls->types, own));
	}
	for (unsigned input = 0; input <= source->types.items[source->types.count - 1]->input;
	     input++)
		find_exits(calls, input);
	*result = g_steal_pointer(&calls);
	return NULL;
}

void wkl_calls_free(struct wkl_calls *calls)
{
	wkl_holes_clear(&calls->holes);
	wkl_array_clear(&calls->types);
	wkl_map_clear(&calls->texts);
	wkl_map_clear(&calls->places);
	wkl_array_clear(&calls->open);
	g_free(calls);
}

/* Before a CPU's first switch, its thread may be known only as the one that is there. */
static uint64_t key_of(const struct wkl_calls *calls, const struct wkl_event *event, int32_t tid)
{
	if (tid < 0)
		return UINT64_C(1) << 63 | (uint16_t)event->cpu;
	return (uint64_t)wkl_event_host(calls->source, event) << 32 | (uint32_t)tid;
}

static bool set_call(struct wkl_calls *calls, uint64_t key, struct open_call call)
{
	uint32_t place = wkl_map_get(&calls->places, key);

	if (place)
		calls->open.items[place - 1] = call;
	return place || !call.text ||
	       (wkl_array_append(&calls->open, call) &&
		wkl_map_put(&calls->places, key, calls->open.count));
}

/* Each of these returns 0 if memory ran out. */
static uint32_t intern(struct wkl_calls *calls, struct wkl_model *model, const char *name)
{
	const struct wkl_text *text = wkl_texts_intern(&model->texts, *name ? name : "?", SIZE_MAX);

	if (text && (g_str_equal(name, "execve") || g_str_equal(name, "execveat")))
		calls->execs[g_str_equal(name, "execveat")] = text->index;
	if (text && g_str_equal(name, "futex"))
		calls->futex = text->index;
	return text ? text->index : 0;
}

static uint32_t name_number(struct wkl_calls *calls, struct wkl_model *model, uint32_t architecture,
			    int32_t number)
{
	uint64_t key = (uint64_t)architecture << 32 | (uint32_t)number;
	uint32_t text = wkl_map_get(&calls->texts, key);

	if (G_LIKELY(text))
		return text;

	// Negative numbers are libseccomp's own, for calls that an architecture lacks.
	g_autofree char *name = architecture && number >= 0
					? seccomp_syscall_resolve_num_arch(architecture, number)
					: NULL;

	if (!name)
		name = g_strdup_printf(WKL_NUMBERED_CALL "%d", number);
	text = intern(calls, model, name);
	return wkl_map_put(&calls->texts, key, text) ? text : 0;
}

/* A switch says whose the call was that began on its CPU. */
static bool adopt_call(struct wkl_calls *calls, const struct wkl_observation *seen)
{
	uint32_t place = wkl_map_get(&calls->places, key_of(calls, seen->event, WKL_NO_ID));

	if (!place || !calls->open.items[place - 1].text)
		return true;

	struct open_call call = calls->open.items[place - 1];

	calls->open.items[place - 1] = (struct open_call){ .number = -1 };
	return set_call(calls, key_of(calls, seen->event, seen->tid), call);
}

/* An exec may start a program of the other width, and a lost event may be an exec. */
static bool is_still_64_bit(const struct wkl_calls *calls, const struct open_call *last,
			    const struct wkl_observation *seen)
{
	return last && last->is_64_bit && last->thread == seen->thread &&
	       wkl_holes_first(&calls->holes, WKL_ANY_CPU, last->entered, seen->event->time) ==
		       WKL_NEVER;
}

static bool is_exec(const struct wkl_calls *calls, uint32_t text)
{
	return text && (text == calls->execs[0] || text == calls->execs[1]);
}

bool wkl_calls_need_bits(const struct wkl_calls *calls, const struct wkl_event *event)
{
	return calls->types.items[event->type].architecture;
}

bool wkl_calls_see(struct wkl_calls *calls, struct wkl_model *model,
		   const struct wkl_observation *seen, unsigned bits)
{
	const struct wkl_event *event = seen->event;
	struct call_type *type = &calls->types.items[event->type];

	if (type->role == NEITHER)
		return true;
	if (type->role == SWITCH)
		return adopt_call(calls, seen);

	uint64_t key = key_of(calls, event, seen->tid);
	uint32_t place = wkl_map_get(&calls->places, key);
	struct open_call *last = place ? &calls->open.items[place - 1] : NULL;

	if (type->role == EXEC) {
		/*
		 * The thread may have taken its leader's id, with the leader's call. And events
		 * that name their calls leave out those of 32-bit programs, from this one's return
		 * on.
		 */
		if (last && (last->number < 0 || !is_exec(calls, last->text)))
			last->text = 0;
		if (last)
			last->is_64_bit = false;
		return true;
	}

	struct open_call call = {
		.entered = event->time,
		.thread = seen->thread,
		.cpu = event->cpu,
		.sees_exit = type->sees_exit,
		.has_returned = type->role == EXIT && type->sees_next,
		.number = type->number ? (int32_t)wkl_field_integer(type->number, event) : -1,
		.is_64_bit = is_still_64_bit(calls, last, seen),
	};

	// A return from another call than the one entered is that of an exec by another thread.
	if (type->role == EXIT && call.is_64_bit && last->number >= 0 && call.number >= 0)
		call.is_64_bit = call.number == last->number;
	if (type->role == ENTRY && (type->sees_exit || type->sees_next)) {
		call.is_64_bit = call.is_64_bit || has_wide_argument(type, event);
		if (type->name)
			call.text = type->text = type->text ?: intern(calls, model, type->name);
		else
			call.text = name_number(calls, model,
						numbering(type->architecture, call.number,
							  bits ?: 64 * call.is_64_bit),
						call.number);
		if (!call.text)
			return false;
		call.is_64_bit &= !is_exec(calls, call.text);
		call.has_arguments =
			call.text == calls->futex && read_arguments(type, event, call.arguments);
	}
	return set_call(calls, key, call);
}

uint32_t wkl_calls_current(const struct wkl_calls *calls, const struct wkl_observation *seen,
			   bool needs_one)
{
	const struct wkl_event *event = seen->event;
	uint32_t place = wkl_map_get(&calls->places, key_of(calls, event, seen->tid));
	const struct open_call *call = place ? &calls->open.items[place - 1] : NULL;

	if (!call || !(call->sees_exit || needs_one) ||
	    (call->thread != WKL_NO_ID && call->thread != seen->thread) ||
	    wkl_holes_first(&calls->holes, call->cpu, call->entered, event->time) != WKL_NEVER ||
	    wkl_holes_first(&calls->holes, event->cpu, call->entered, event->time) != WKL_NEVER)
		return 0;
	// It hardly sleeps in there; more likely it became a 32-bit program, whose calls are left
	// out.
	if (needs_one && call->number < 0 && !calls->has_exec_events && is_exec(calls, call->text))
		return 0;
	return call->text;
}

const uint64_t *wkl_calls_arguments(const struct wkl_calls *calls,
				    const struct wkl_observation *seen)
{
	uint32_t place = wkl_map_get(&calls->places, key_of(calls, seen->event, seen->tid));
	const struct open_call *call = place ? &calls->open.items[place - 1] : NULL;

	return call && call->has_arguments ? call->arguments : NULL;
}

bool wkl_calls_has_returned(const struct wkl_calls *calls, const struct wkl_observation *seen)
{
	uint32_t place = wkl_map_get(&calls->places, key_of(calls, seen->event, seen->tid));
	const struct open_call *call = place ? &calls->open.items[place - 1] : NULL;

	// Only events that go by number cover every call, and a filter may narrow even those.
	return call && calls->texts.count >= WKL_WILDCARD_CALLS / 2 && call->has_returned &&
	       call->number >= 0 && call->thread == seen->thread &&
	       wkl_holes_first(&calls->holes, WKL_ANY_CPU, call->entered, seen->event->time) ==
		       WKL_NEVER;
}
