#include "graph/stated_length.h"

#include "base/number.h"

#include <glib.h>
#include <string.h>

#define SHORT_OPTION "-[dDtTz] ?"
#define LONG_OPTION "-[-\\w]{0,20}(?:time|duration|sec|length)[-\\w]{0,20}[= ]"
#define BARE_SECONDS "(?=[\\d.]+s)"
#define TIME "(\\d[\\d.]{0,9})(?i:s|(m)|(h))?"

int64_t wkl_stated_length(const char *command_line, int64_t most)
{
	g_autoptr(GRegex) regex = g_regex_new(" (?:" SHORT_OPTION "|" LONG_OPTION "|" BARE_SECONDS
					      ")" TIME "(?=[ ;]|$)",
					      G_REGEX_RAW, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;
	int64_t longest = 0;

	g_regex_match(regex, strstr(command_line, " -- ") ?: command_line, 0, &match);
	for (; g_match_info_matches(match); g_match_info_next(match, NULL)) {
		// The count ends with the last group that matched.
		static const int64_t seconds[] = { [2] = 1, [3] = 60, [4] = 3600 };
		g_autofree char *number = g_match_info_fetch(match, 1);
		const char *rest = number;
		int64_t length;

		if (wkl_parse_decimal(&rest,
				      seconds[g_match_info_get_match_count(match)] * WKL_SECOND,
				      &length) &&
		    length <= most)
			longest = MAX(longest, length);
	}
	return longest;
}
