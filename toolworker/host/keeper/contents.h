/* Files' bytes and links' targets. Each is cut into chunks where its own bytes say, and each chunk
 * is compressed and kept once, so a change costs about its own size. The same bytes always get the
 * same number, which is above 0. */
#pragma once

#include "toolworker/host/keeper/store.h"

enum {
	HASH_SIZE = 32
};

/* Call it before the process is confined. */
void contents_init(void);

/* A content that is cut, hashed and compressed, and not yet in the store. */
typedef struct Packed Packed;

void packed_free(Packed *packed);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Packed, packed_free)
size_t packed_memory(const Packed *packed);

/* Threads may call these two at once, without the store's mutex. With a `digest`, all bytes that
 * have this digest count as the same. */
Packed *content_pack_bytes(Store *store, const char *bytes, size_t length, enum rank rank,
                           const unsigned char digest[HASH_SIZE]);
/* Reads up to `size` bytes, or returns null. Of a large file it stores most, to bound memory. */
Packed *content_pack_file(Store *store, int fd, int64_t size, enum rank rank);

/* These give the content's number, or 0 if there is no room. While threads read files, only the
 * first may be called, and with the mutex. */
int64_t content_keep(Packed *packed);
int64_t content_keep_bytes(Store *store, const char *bytes, size_t length, enum rank rank);

int64_t content_size(Store *store, int64_t content);
/* Empty for 0, and null if there are more than `most`. */
GString *content_bytes(Store *store, int64_t content, int64_t most);
/* Leaves the cause in errno. */
bool content_write(Store *store, int64_t content, int fd);
bool content_begins_with(Store *store, int64_t content, int64_t prefix);
