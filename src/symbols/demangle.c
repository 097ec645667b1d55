#include "symbols/demangle.h"

#include <dlfcn.h>
#include <glib.h>
#include <pthread.h>
#include <stdbool.h>

#define RUST_HASH_DIGITS 16

static char *(*demangle)(const char *name, char *buffer, size_t *length, int *status);

/* Linking the C++ library would slow the start of every command. */
static void load_demangler(void)
{
	void *library = dlopen("libstdc++.so.6", RTLD_LAZY);

	demangle = library ? dlsym(library, "__cxa_demangle") : NULL;
}

static void drop_parameters(GString *name)
{
	const char *clone = strstr(name->str, " [clone ");

	if (clone)
		g_string_truncate(name, clone - name->str);

	const char *at = strrchr(name->str, ')');

	// Only qualifiers follow a function's own parameters.
	if (!at || strchr(at, ':'))
		return;
	for (int depth = 0; at > name->str; at--) {
		depth += (*at == ')') - (*at == '(');
		if (!depth) {
			g_string_truncate(name, at - name->str);
			return;
		}
	}
}

/* Only a template has one. It ends at the last space outside all brackets. */
static void drop_return_type(GString *name)
{
	size_t start = 0;
	int depth = 0;

	if (!g_str_has_suffix(name->str, ">"))
		return;
	for (const char *at = name->str; *at; at++) {
		if (!depth && g_str_has_prefix(at, "operator") &&
		    (at == name->str || strchr(" :", at[-1])) &&
		    !g_ascii_isalnum(at[strlen("operator")]) && at[strlen("operator")] != '_')
			break;
		depth += !!strchr("<([{", *at) - !!strchr(">)]}", *at);
		if (!depth && *at == ' ' && !g_str_has_prefix(at, " const::"))
			start = at + 1 - name->str;
	}
	g_string_erase(name, 0, (gssize)start);
}

static bool drop_rust_hash(GString *name)
{
	size_t length = strlen("::h") + RUST_HASH_DIGITS;

	if (name->len <= length)
		return false;

	const char *hash = name->str + name->len - length;

	if (!g_str_has_prefix(hash, "::h") ||
	    strspn(hash + strlen("::h"), "0123456789abcdef") != RUST_HASH_DIGITS)
		return false;
	g_string_truncate(name, name->len - length);
	return true;
}

static void unescape_rust(GString *name)
{
	static const char *const escapes[][2] = {
		{ "::_$", "::$" }, { "..", "::" },   { "$SP$", "@" },  { "$BP$", "*" },
		{ "$RF$", "&" },   { "$LT$", "<" },  { "$GT$", ">" },  { "$LP$", "(" },
		{ "$RP$", ")" },   { "$C$", "," },   { "$u20$", " " }, { "$u21$", "!" },
		{ "$u22$", "\"" }, { "$u27$", "'" }, { "$u2b$", "+" }, { "$u3b$", ";" },
		{ "$u3d$", "=" },  { "$u5b$", "[" }, { "$u5d$", "]" }, { "$u7b$", "{" },
		{ "$u7d$", "}" },  { "$u7e$", "~" },
	};

	if (g_str_has_prefix(name->str, "_$"))
		g_string_erase(name, 0, 1);
	for (size_t i = 0; i < G_N_ELEMENTS(escapes); i++)
		g_string_replace(name, escapes[i][0], escapes[i][1], 0);
}

char *wkl_demangle(const char *name)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	if (!g_str_has_prefix(name, "_Z"))
		return NULL;
	pthread_once(&once, load_demangler);

	// A version, "@plt" or an offset is kept; the mark of a compiler's copy, after the last E,
	// is not.
	const char *suffix = name + strcspn(name, "@+"), *copy_mark = strstr(name, "E.llvm.");
	g_autofree char *mangled = g_strndup(name, (copy_mark ? copy_mark + 1 : suffix) - name);
	g_autofree char *whole = demangle ? demangle(mangled, NULL, NULL, NULL) : NULL;

	if (!whole)
		return NULL;

	GString *plain = g_string_new(whole);

	if (drop_rust_hash(plain)) {
		unescape_rust(plain);
	} else if (name[2] != 'T' && name[2] != 'G') { // not a thunk or the like
		drop_parameters(plain);
		drop_return_type(plain);
	}
	return g_string_free(g_string_append(plain, suffix), FALSE);
}
