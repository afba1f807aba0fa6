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
	MOST_HELD = 4 << 20, /* of one file, before its chunks go to the store */
};

/* A chunk goes by its hash alone. The others have a letter after it, so no file can pose as one. */
struct key {
	unsigned char bytes[HASH_SIZE + 1];
	size_t length;
};

struct chunk {
	struct key key;
	int64_t known; /* its number, if the store was seen to have it; then it has no bytes */
	size_t size, length;
	char *bytes; /* compressed, if that made the length less than the size */
};

struct Packed {
	Store *store;
	enum rank rank;
	struct key key;     /* if the caller chose one */
	GArray *chunks;     /* not yet stored */
	size_t held;        /* the memory that those take */
	GString *hashes;    /* of all the chunks */
	GString *numbers;   /* of those that are stored */
	int64_t size, last; /* `last` is 0 once a chunk had no room */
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

/* Level 1, searching small files as hastily as it does large ones: a sixth less time, for a
 * fiftieth more space. */
static ZSTD_CCtx *compressor_new(void)
{
	ZSTD_CCtx *compressor = ZSTD_createCCtx();

	ZSTD_CCtx_setParameter(compressor, ZSTD_c_compressionLevel, 1);
	ZSTD_CCtx_setParameter(compressor, ZSTD_c_minMatch, 7);
	ZSTD_CCtx_setParameter(compressor, ZSTD_c_hashLog, 13);
	return compressor;
}

static void compress(struct chunk *chunk, const char *bytes)
{
	static GPrivate compressor = G_PRIVATE_INIT(free_compressor);
	char *into = g_malloc(chunk->size + 1);

	if (!g_private_get(&compressor))
		g_private_set(&compressor, compressor_new());
	chunk->length =
		ZSTD_compress2(g_private_get(&compressor), into, chunk->size, bytes, chunk->size);
	if (ZSTD_isError(chunk->length) || chunk->length == chunk->size)
		memcpy(into, bytes, chunk->length = chunk->size);
	chunk->bytes = g_realloc(into, chunk->length + 1);
}

/* To compress what may be known costs less than to wait for the store. */
static int64_t find_unless_busy(Store *store, const struct key *key)
{
	if (!g_mutex_trylock(&store->mutex))
		return 0;

	int64_t known = find(store, key);

	g_mutex_unlock(&store->mutex);
	return known;
}

static void chunk_clear(void *chunk)
{
	g_free(((struct chunk *)chunk)->bytes);
}

static Packed *packed_new(Store *store, enum rank rank)
{
	Packed *packed = g_new(Packed, 1);

	*packed = (Packed){ store,
		            rank,
		            .chunks = g_array_new(false, false, sizeof(struct chunk)),
		            .hashes = g_string_new(NULL),
		            .numbers = g_string_new(NULL),
		            .last = -1 };
	g_array_set_clear_func(packed->chunks, chunk_clear);
	return packed;
}

void packed_free(Packed *packed)
{
	g_array_unref(packed->chunks);
	g_string_free(packed->hashes, true);
	g_string_free(packed->numbers, true);
	g_free(packed);
}

size_t packed_memory(const Packed *packed)
{
	return packed->held;
}

/* Returns how many it took. The rest must be offered again, with what follows. */
static size_t pack(Packed *packed, const char *bytes, size_t length, bool is_end)
{
	size_t taken = 0;

	while (is_end ? taken < length || !packed->hashes->len : length - taken >= LARGEST_CHUNK) {
		struct chunk chunk = { .key.length = HASH_SIZE,
			               .size = chunk_length(bytes + taken, length - taken) };

		hash(chunk.key.bytes, bytes + taken, chunk.size);
		if (!(chunk.known = find_unless_busy(packed->store, &chunk.key)))
			compress(&chunk, bytes + taken);
		g_string_append_len(packed->hashes, (char *)chunk.key.bytes, HASH_SIZE);
		g_array_append_val(packed->chunks, chunk);
		packed->held += sizeof chunk + chunk.length;
		taken += chunk.size;
	}
	packed->size += taken;
	return taken;
}

static int64_t keep_chunk(const Packed *packed, const struct chunk *chunk)
{
	Store *store = packed->store;
	int64_t known = chunk->known ?: find(store, &chunk->key);

	if (known)
		return known;
	if (store_reserve(store, chunk->length, packed->rank))
		return add(store, &chunk->key, chunk->size, chunk->bytes, chunk->length);
	store->has_orphans |= packed->last > 0;
	return 0;
}

static void keep_chunks(Packed *packed)
{
	for (size_t i = 0; i < packed->chunks->len && packed->last; i++) {
		packed->last = keep_chunk(packed, &g_array_index(packed->chunks, struct chunk, i));
		g_string_append_printf(packed->numbers, "%c%" PRId64,
		                       packed->numbers->len ? ',' : '[', packed->last);
	}
	g_array_set_size(packed->chunks, 0);
	packed->held = 0;
}

Packed *content_pack_bytes(Store *store, const char *bytes, size_t length, enum rank rank,
                           const unsigned char digest[HASH_SIZE])
{
	Packed *packed = packed_new(store, rank);

	if (digest) {
		packed->key = (struct key){ .bytes[HASH_SIZE] = 'D', .length = HASH_SIZE + 1 };
		memcpy(packed->key.bytes, digest, HASH_SIZE);
	}
	if (!digest || !find_unless_busy(store, &packed->key))
		pack(packed, bytes, length, true);
	return packed;
}

Packed *content_pack_file(Store *store, int fd, int64_t size, enum rank rank)
{
	g_autoptr(Packed) packed = packed_new(store, rank);
	g_autoptr(GString) bytes = g_string_new(NULL);

	for (bool is_end = false; !is_end && packed->last;) {
		ssize_t got = read_some(fd, bytes, MIN(size, READ_SIZE));

		if (got < 0)
			return NULL;
		is_end = got == 0 || (size -= got) == 0;
		g_string_erase(bytes, 0, pack(packed, bytes->str, bytes->len, is_end));
		if (packed->held > MIN(MOST_HELD, (size_t)store->batch_size)) {
			hold_lock(&store->mutex);

			keep_chunks(packed);
		}
	}
	return g_steal_pointer(&packed);
}

int64_t content_keep(Packed *packed)
{
	Store *store = packed->store;
	struct key *key = &packed->key;
	int64_t content;

	if (!key->length && packed->hashes->len > HASH_SIZE && packed->last) {
		*key = (struct key){ .bytes[HASH_SIZE] = 'L', .length = HASH_SIZE + 1 };
		hash(key->bytes, packed->hashes->str, packed->hashes->len);
	}
	if (key->length && (content = find(store, key)))
		return content;
	keep_chunks(packed);
	if (!key->length || !packed->last)
		return packed->last;
	if (!store_reserve(store, packed->numbers->len, packed->rank))
		return 0;
	content = add(store, key, packed->size, NULL, 0);
	execute(store->db, "INSERT INTO chunk_lists VALUES (?, ? || ']')", NUMBER(content),
	        TEXT(packed->numbers->str));
	return content;
}

int64_t content_keep_bytes(Store *store, const char *bytes, size_t length, enum rank rank)
{
	g_autoptr(Packed) packed = content_pack_bytes(store, bytes, length, rank, NULL);

	return content_keep(packed);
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
