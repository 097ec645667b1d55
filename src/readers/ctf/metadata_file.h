/**
 * @file
 * The file called `metadata`: plain text, or text cut into packets.
 */
#pragma once

#include "readers/ctf/metadata.h"
#include "readers/tree.h"

/** Judges a file by its first bytes, which a NUL follows. */
bool wkl_ctf_is_metadata(const uint8_t *head, size_t size);

/** Gives the text, which the caller frees, and whether it stops short of where it should. */
struct wkl_error *wkl_ctf_load_metadata(const struct wkl_tree *tree, const char *path, char **text,
					bool *cut);

struct wkl_error *wkl_ctf_parse_metadata(const char *text, struct wkl_ctf_metadata **metadata);
