/**
 * @file
 * Where results go. A named file appears whole or not at all: it is written under no name, or a
 * temporary one, and takes its place on commit. Devices and pipes are written to directly.
 */
#pragma once

#include "base/access.h"
#include "base/cleanup.h"
#include "base/error.h"

#include <stdbool.h>

struct wkl_output;

/** @p path NULL or "-" is standard output. A file is no wider open than @p allowed says. */
struct wkl_error *wkl_output_open(const char *path, struct wkl_access allowed,
				  struct wkl_output **output);
/** Writes to a copy of an open file descriptor, which messages call @p name. */
struct wkl_error *wkl_output_open_descriptor(int fd, const char *name, struct wkl_output **output);
/** One that hands its bytes to @p take. */
struct wkl_output *wkl_output_to(struct wkl_error *(*take)(void *context, const void *bytes,
							   size_t size),
				 void *context);
/** Discards the file unless it was committed. */
void wkl_output_free(struct wkl_output *output);
WKL_DEFINE_AUTO(wkl_output)
/** For a program about to die: removes the temporary names in use. A signal handler may call it. */
void wkl_output_remove_drafts(void);

struct wkl_error *wkl_output_write(struct wkl_output *output, const void *bytes, size_t size);
/** For a library that opens files by name. @p path is NULL if the output is written to directly. */
struct wkl_error *wkl_output_name_draft(struct wkl_output *output, const char **path);
/** What messages call it. */
const char *wkl_output_name(const struct wkl_output *output);
/** The file that a commit replaces or makes; NULL if the output is written to directly. */
const char *wkl_output_target(const struct wkl_output *output);
/** Has the commit remove the file @p path first, if it exists. */
void wkl_output_displace(struct wkl_output *output, const char *path);
struct wkl_error *wkl_output_commit(struct wkl_output *output);
bool wkl_output_is_terminal(const struct wkl_output *output);
/** In columns; 0 for what is no terminal, or one that does not say. */
int wkl_output_width(const struct wkl_output *output);
int wkl_terminal_width(int fd);

/** With symbolic links followed, also if the file does not exist yet. A new string. */
char *wkl_output_resolve(const char *path);
/** Whether writing @p path would replace @p other. */
bool wkl_output_would_replace(const char *path, const char *other);
