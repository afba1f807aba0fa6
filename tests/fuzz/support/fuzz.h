/* What every fuzz target includes. */
#pragma once

#include <assert.h>
#include <stdint.h>

#include "common/error.h"
#include "common/json.h"
#include "common/scope.h"
#include "common/text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Begins a function that the product calls in place of `name`, so that no input reaches a process,
 * a disk or the network. */
#define STAND_IN(type, name, ...) \
	type __wrap_##name(__VA_ARGS__); \
	type __wrap_##name(__VA_ARGS__)

/* The input as a string of the exact size, so that ASan sees a read past its end. */
char *input_text(const uint8_t *data, size_t size);
/* The input's lines as GStrings, without their line feeds. */
GPtrArray *input_lines(const uint8_t *data, size_t size);
/* A file that exists only in memory, and a name by which it can be opened. */
int memory_file(const void *bytes, size_t size);
char *descriptor_path(int fd);

/* A pair of sockets that do not block, and that hold more than any input. */
void socket_pair(int pair[2]);
/* Runs the loop until nothing is ready. */
void settle(sd_event *loop);
