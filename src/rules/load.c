/* Reads rule files, and owns what is parsed from them. */

#include "rules/parse.h"

#include <errno.h>
#include <stdio.h>

#define MAX_FILE_SIZE ((size_t)1 << 20)
#define UTF8_MARK "\xef\xbb\xbf"

static void free_text(void *pointer)
{
	struct wkl_rule_text *text = pointer;

	g_free(text->name);
	g_free(text->bytes);
	g_free(text);
}

static void clear_side(struct wkl_rule_side *side)
{
	WKL_FOR_EACH (condition, &side->conditions) {
		g_free(condition->field.name);
		g_free(condition->spelling);
		g_free(condition->pattern);
		pcre2_code_free(condition->code);
	}
	wkl_array_clear(&side->conditions);
	g_free(side->event.name);
	g_free(side->object_word);
	g_free(side->object_field.name);
}

void wkl_rules_free(struct wkl_rules *rules)
{
	WKL_FOR_EACH (rule, &rules->list) {
		clear_side(&rule->sides[WKL_FROM]);
		clear_side(&rule->sides[WKL_TO]);
		g_free(rule->title.name);
		g_free(rule->label);
	}
	wkl_array_clear(&rules->list);
	g_ptr_array_unref(rules->texts);
	g_free(rules);
}

static struct wkl_error *add_text(struct wkl_rules *rules, const char *name, const char *bytes)
{
	g_autofree char *valid = g_utf8_make_valid(bytes, -1);
	GString *clean = g_string_new(valid);
	struct wkl_rule_text *text = g_new(struct wkl_rule_text, 1);
	size_t before = rules->list.count;

	g_string_replace(clean, UTF8_MARK, "", 0);
	g_string_replace(clean, "\r\n", "\n", 0);
	*text = (struct wkl_rule_text){ g_strdup(name),
					g_strdelimit(g_string_free(clean, FALSE), "\r", '\n') };
	g_ptr_array_add(rules->texts, text);

	struct wkl_error *error = wkl_rules_parse(rules, text);

	if (!error && rules->list.count == before)
		return wkl_error_new("%s: it holds no rule; write one such as "
				     "send(id=(.*)).match(receive(id=\\1))",
				     name);
	return error;
}

/* It may be a pipe, as with a shell's <(...). */
static struct wkl_error *add_file(struct wkl_rules *rules, const char *path)
{
	g_autofree char *bytes = g_malloc0(MAX_FILE_SIZE + 2);
	FILE *file = fopen(path, "re");

	if (!file)
		return wkl_error_errno(errno, "%s: cannot open the rules", path);

	size_t size = fread(bytes, 1, MAX_FILE_SIZE + 1, file);
	int code = ferror(file) ? errno : 0;

	fclose(file);
	if (code)
		return wkl_error_errno(code, "%s: cannot read the rules", path);

	bool wide = g_str_has_prefix(bytes, "\xff\xfe") || g_str_has_prefix(bytes, "\xfe\xff");
	g_autofree char *converted =
		wide ? g_convert(bytes, (gssize)size, "UTF-8", "UTF-16", NULL, NULL, NULL) : NULL;

	if (size > MAX_FILE_SIZE || (!converted && strlen(bytes) != size))
		return wkl_error_new("%s: this is not a file of rules, which is text of at most "
				     "1 MiB; --rules takes the rules, and the trace goes by itself",
				     path);
	return add_text(rules, path, converted ?: bytes);
}

struct wkl_error *wkl_rules_load(const char *paths, const char *text, struct wkl_rules **result)
{
	WKL_AUTO(wkl_rules) struct wkl_rules *rules = g_new0(struct wkl_rules, 1);
	g_auto(GStrv) files = g_strsplit(paths ?: "", "\n", 0);

	rules->texts = g_ptr_array_new_with_free_func(free_text);
	if (paths && !*paths)
		return wkl_error_usage("--rules needs the name of a file");
	for (char **path = files; *path; path++)
		WKL_TRY(add_file(rules, *path));
	if (text)
		WKL_TRY(add_text(rules, "--rule", text));
	*result = g_steal_pointer(&rules);
	return NULL;
}

char *wkl_rules_digest(const struct wkl_rules *rules)
{
	g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);

	for (guint i = 0; i < rules->texts->len; i++) {
		const struct wkl_rule_text *text = rules->texts->pdata[i];

		g_checksum_update(sum, (const guchar *)text->name, (gssize)strlen(text->name) + 1);
		g_checksum_update(sum, (const guchar *)text->bytes,
				  (gssize)strlen(text->bytes) + 1);
	}
	return g_strdup(g_checksum_get_string(sum));
}
