/* Output of any length in constant memory: its head, its tail, and a file for the whole. */
#pragma once

#include <stdint.h>

#include "toolworker/jailed/worker/jobs.h"

enum {
	CAPTURE_HEAD = 10 << 10, /* bytes shown from the start of long output */
	CAPTURE_TAIL = 20 << 10  /* and from its end */
};

typedef struct {
	struct jobs *jobs; /* null if the whole is in a file already */
	GString *head, *tail;
	uint64_t total, saved;
	char *path;
	int file;
} Capture;

/* With `jobs`, it makes a file once the output outgrows a result. Otherwise `path` names one. */
Capture *capture_new(struct jobs *jobs, const char *path);
void capture_free(Capture *capture);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Capture, capture_free)

void capture_add(Capture *capture, const GString *piece);
void capture_present(const Capture *capture, GString *out);

/* Where the last `most` bytes of the text begin: at a line if one is near, else at a character. */
size_t tail_start(const GString *text, size_t most);
