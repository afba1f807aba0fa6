#include "toolworker/host/keeper/contents.h"

#include <gcrypt.h>
#include <inttypes.h>
#include <zstd.h>

#include "common/files.h"
#include "common/scope.h"

/* Stored contents were cut by these numbers. With others, the same file would get a new number. */
enum {
	SMALLEST_CHUNK = 64 << 10,
	LARGEST_CHUNK = 256 << 10,
	BOUNDARY_BITS = 15,
	READ_SIZE = 4 * LARGEST_CHUNK,
	COMPRESSION_LEVEL = 1,
};

/* A chunk goes by its hash alone. The others have a letter after it, so no file can pose as one. */
struct key {
	unsigned char bytes[HASH_SIZE + 1];
	size_t length;
};

struct writer {
	Store *store;
	enum rank rank;
	GString *numbers, *hashes; /* of the chunks so far */
	int64_t size, last;        /* `last` is 0 once a chunk had no room */
};

static uint64_t gear[256];

static void hash(unsigned char *into, const void *bytes, size_t length)
{
	gcry_md_hash_buffer(GCRY_MD_SHA256, into, bytes, length);
}

void contents_init(void)
{
	gcry_check_version(NULL);
	for (size_t i = 0; i < G_N_ELEMENTS(gear); i++) {
		uint64_t digest[HASH_SIZE / sizeof(uint64_t)];

		hash((unsigned char *)digest, &(unsigned char){ i }, 1);
		gear[i] = GUINT64_FROM_LE(digest[0]);
	}
}

/* Gear chunking, as in FastCDC: a boundary depends only on the 64 bytes before it. */
static size_t chunk_length(const char *bytes, size_t length)
{
	size_t end = MIN(length, LARGEST_CHUNK);
	uint64_t window = 0;

	for (size_t i = SMALLEST_CHUNK; i < end; i++)
		if ((window = (window << 1) + gear[(unsigned char)bytes[i]]) >>
		            (64 - BOUNDARY_BITS) ==
		    0)
			return i + 1;
	return end;
}

static int64_t find(Store *store, const struct key *key)
{
	return query_number(store->db, "SELECT id FROM contents WHERE hash = ?",
	                    BYTES(key->bytes, key->length));
}

static int64_t add(Store *store, const struct key *key, int64_t size, const char *bytes,
                   size_t length)
{
	execute(store->db, "INSERT INTO contents VALUES (NULL, ?, ?, ?)",
	        BYTES(key->bytes, key->length), NUMBER(size), BYTES(bytes, length));
	return database_last_id(store->db);
}

static void free_compressor(void *compressor)
{
	ZSTD_freeCCtx(compressor);
}

/* Returns the new length, or the old one if nothing is gained. */
static size_t compress(char *into, const char *bytes, size_t length)
{
	static GPrivate compressor = G_PRIVATE_INIT(free_compressor);

	if (!g_private_get(&compressor))
		g_private_set(&compressor, ZSTD_createCCtx());

	size_t packed = ZSTD_compressCCtx(g_private_get(&compressor), into, length, bytes, length,
	                                  COMPRESSION_LEVEL);

	return ZSTD_isError(packed) ? length : packed;
}

static int64_t find_locked(Store *store, const struct key *key)
{
	hold_lock(&store->mutex);

	return find(store, key);
}

static int64_t keep_chunk(struct writer *writer, const char *bytes, size_t length)
{
	Store *store = writer->store;
	struct key key = { .length = HASH_SIZE };

	hash(key.bytes, bytes, length);
	g_string_append_len(writer->hashes, (char *)key.bytes, key.length);

	int64_t known = find_locked(store, &key);

	if (known)
		return known;

	g_autofree char *packed = g_malloc(length + 1);
	size_t packed_length = compress(packed, bytes, length);
	hold_lock(&store->mutex);

	if ((known = find(store, &key)))
		return known;
	if (!store_reserve(store, packed_length, writer->rank)) {
		store->has_orphans |= writer->last > 0;
		return 0;
	}
	return add(store, &key, length, packed_length < length ? packed : bytes, packed_length);
}

static struct writer writer_new(Store *store, enum rank rank)
{
	return (struct writer){ store, rank, g_string_new(NULL), g_string_new(NULL), .last = -1 };
}

static void writer_clear(struct writer *writer)
{
	g_string_free(writer->numbers, true);
	g_string_free(writer->hashes, true);
}

#define auto_writer __attribute__((cleanup(writer_clear)))

/* Returns how many it took. The rest must be offered again, with what follows. */
static size_t write_chunks(struct writer *writer, const char *bytes, size_t length, bool is_end)
{
	size_t taken = 0;

	while (writer->last &&
	       (is_end ? taken < length || writer->last < 0 : length - taken >= LARGEST_CHUNK)) {
		size_t chunk = chunk_length(bytes + taken, length - taken);

		writer->last = keep_chunk(writer, bytes + taken, chunk);
		g_string_append_printf(writer->numbers, "%c%" PRId64,
		                       writer->numbers->len ? ',' : '[', writer->last);
		taken += chunk;
	}
	writer->size += taken;
	return taken;
}

static struct key key_of_digest(const unsigned char *digest)
{
	struct key key = { .bytes[HASH_SIZE] = 'D', .length = HASH_SIZE + 1 };

	memcpy(key.bytes, digest, HASH_SIZE);
	return key;
}

static int64_t finish(struct writer *writer, const unsigned char *digest)
{
	Store *store = writer->store;
	struct key key = { .bytes[HASH_SIZE] = 'L', .length = HASH_SIZE + 1 };

	if (!writer->last || (writer->hashes->len == HASH_SIZE && !digest))
		return writer->last;
	if (digest)
		key = key_of_digest(digest);
	else
		hash(key.bytes, writer->hashes->str, writer->hashes->len);

	hold_lock(&store->mutex);
	int64_t content = find(store, &key);

	if (content || !store_reserve(store, writer->numbers->len, writer->rank))
		return content;
	content = add(store, &key, writer->size, NULL, 0);
	execute(store->db, "INSERT INTO chunk_lists VALUES (?, ? || ']')", NUMBER(content),
	        TEXT(writer->numbers->str));
	return content;
}

int64_t content_keep_bytes(Store *store, const char *bytes, size_t length, enum rank rank,
                           const unsigned char digest[HASH_SIZE])
{
	auto_writer struct writer writer = writer_new(store, rank);

	if (digest) {
		struct key key = key_of_digest(digest);
		int64_t known = find_locked(store, &key);

		if (known)
			return known;
	}
	write_chunks(&writer, bytes, length, true);
	return finish(&writer, digest);
}

int64_t content_keep_file(Store *store, int fd, int64_t size, enum rank rank)
{
	auto_writer struct writer writer = writer_new(store, rank);
	g_autoptr(GString) bytes = g_string_new(NULL);

	for (bool is_end = false; !is_end && writer.last;) {
		ssize_t got = read_some(fd, bytes, MIN(size, READ_SIZE));

		if (got < 0)
			return -1;
		is_end = got == 0 || (size -= got) == 0;
		g_string_erase(bytes, 0, write_chunks(&writer, bytes->str, bytes->len, is_end));
	}
	return finish(&writer, NULL);
}

int64_t content_size(Store *store, int64_t content)
{
	return query_number(store->db, "SELECT size FROM contents WHERE id = ?", NUMBER(content));
}

static GArray *chunks_of(Store *store, int64_t content)
{
	GArray *chunks = g_array_new(false, false, sizeof(int64_t));
	g_autoptr(Rows) rows = query(
		store->db, "SELECT value FROM chunk_lists, json_each(chunks) WHERE content = ?",
		NUMBER(content));

	while (next_row(store->db, rows))
		g_array_append_vals(chunks, &(int64_t){ column_number(rows, 0) }, 1);
	if (chunks->len == 0 && content)
		g_array_append_val(chunks, content);
	return chunks;
}

static bool unpack(Rows *row, GString *into)
{
	static ZSTD_DCtx *decompressor;
	size_t size = column_number(row, 1), start = into->len, length = column_length(row, 2);
	unsigned char found[HASH_SIZE];

	if (size > LARGEST_CHUNK || column_length(row, 0) != HASH_SIZE)
		return false;
	decompressor = decompressor ?: ZSTD_createDCtx();
	if (length == size)
		g_string_append_len(into, column_bytes(row, 2), size);
	else if (ZSTD_decompressDCtx(decompressor,
	                             g_string_set_size(into, start + size)->str + start, size,
	                             column_bytes(row, 2), length) != size)
		return false;
	hash(found, into->str + start, size);
	return memcmp(found, column_bytes(row, 0), HASH_SIZE) == 0;
}

static GString *append_chunk(Store *store, const GArray *chunks, size_t index, GString *into)
{
	g_autoptr(Rows) row =
		query(store->db, "SELECT hash, size, bytes FROM contents WHERE id = ?",
	              NUMBER(g_array_index(chunks, int64_t, index)));

	if (!next_row(store->db, row) || !unpack(row, into))
		store->give_up(
			g_strdup_printf("%s is damaged: it lacks a file's contents", store->path));
	return into;
}

GString *content_bytes(Store *store, int64_t content, int64_t most)
{
	if (content_size(store, content) > most)
		return NULL;

	g_autoptr(GArray) chunks = chunks_of(store, content);
	GString *bytes = g_string_new(NULL);

	for (size_t i = 0; i < chunks->len; i++)
		append_chunk(store, chunks, i, bytes);
	return bytes;
}

bool content_write(Store *store, int64_t content, int fd)
{
	g_autoptr(GArray) chunks = chunks_of(store, content);
	g_autoptr(GString) bytes = g_string_new(NULL);

	for (size_t i = 0; i < chunks->len; i++) {
		append_chunk(store, chunks, i, g_string_truncate(bytes, 0));
		if (!write_all(fd, bytes->str, bytes->len))
			return false;
	}
	return true;
}

/* What is appended moves no boundary but the last. */
bool content_begins_with(Store *store, int64_t content, int64_t prefix)
{
	g_autoptr(GArray) whole = chunks_of(store, content), start = chunks_of(store, prefix);
	g_autoptr(GString) ours = g_string_new(NULL), theirs = g_string_new(NULL);

	if (start->len == 0 || start->len > whole->len)
		return start->len == 0;

	size_t last = start->len - 1;

	append_chunk(store, whole, last, ours);
	append_chunk(store, start, last, theirs);
	return memcmp(whole->data, start->data, last * sizeof(int64_t)) == 0 &&
	       ours->len >= theirs->len && memcmp(ours->str, theirs->str, theirs->len) == 0;
}
