/* Reads commits and trees, loose or packed (gitformat-pack(5)), since git itself would run what the
 * workspace tells it to. A tool can write all of these files. Any flaw means "not found". */
#define ZLIB_CONST
#include <zlib.h>

#include "common/scope.h"
#include "common/text.h"
#include "toolworker/host/keeper/git.h"
#include "toolworker/shared/walk/beneath.h"

enum {
	LONGEST_SEARCH_US = 2 * G_USEC_PER_SEC, /* then the file is put back */
	LARGEST_OBJECT = 4 << 20,
	LONGEST_CHAIN = 250,
	MOST_PACKS = 200,
	FANOUT_AT = 8,
	IDS_AT = FANOUT_AT + 256 * 4,
	OFFSET_DELTA = 6,
	ID_DELTA = 7,
};

struct pack {
	int index, data;
};

struct history {
	int directory;
	GArray *packs;
	GHashTable *seen;
	int64_t deadline;
};

/* Bytes that are read from the front. Past the end there are zeros, and `left` is negative. */
struct cursor {
	const unsigned char *at;
	ssize_t left;
};

static unsigned take_byte(struct cursor *cursor)
{
	return cursor->left-- > 0 ? *cursor->at++ : 0;
}

static uint64_t read_number(int fd, uint64_t offset, size_t size)
{
	uint64_t number = 0;

	(void)!pread(fd, (char *)&number + sizeof number - size, size, offset);
	return GUINT64_FROM_BE(number);
}

/* Ids are in hexadecimal throughout. */
static char *id_from_bytes(const unsigned char *bytes, size_t size)
{
	char *id = g_malloc(2 * size + 1);

	for (size_t i = 0; i < size; i++)
		g_snprintf(id + 2 * i, 3, "%02x", bytes[i]);
	return id;
}

static char *id_of(const char *type, const GString *body, size_t id_length)
{
	g_autoptr(GChecksum) sum =
		g_checksum_new(id_length == 40 ? G_CHECKSUM_SHA1 : G_CHECKSUM_SHA256);
	g_autofree char *header = g_strdup_printf("%s %zu", type, body->len);

	g_checksum_update(sum, (unsigned char *)header, strlen(header) + 1);
	g_checksum_update(sum, (unsigned char *)body->str, body->len);
	return g_strdup(g_checksum_get_string(sum));
}

static GString *inflate_from(int fd, uint64_t offset)
{
	g_autoptr(GString) bytes = g_string_new(NULL);
	unsigned char in[4096], out[16384];
	z_stream stream = { 0 };
	int status = inflateInit(&stream);

	while (status == Z_OK && bytes->len <= LARGEST_OBJECT &&
	       stream.total_in <= LARGEST_OBJECT) {
		ssize_t got = pread(fd, in, sizeof in, offset + stream.total_in);

		stream.next_in = in;
		stream.avail_in = MAX(got, 0);
		stream.next_out = out;
		stream.avail_out = sizeof out;
		status = inflate(&stream, Z_NO_FLUSH);
		g_string_append_len(bytes, (char *)out, sizeof out - stream.avail_out);
	}
	inflateEnd(&stream);
	return status == Z_STREAM_END ? g_steal_pointer(&bytes) : NULL;
}

/* Each bit of `present` says whether one byte of the number is written. */
static size_t take_sparse_number(struct cursor *cursor, unsigned present)
{
	size_t number = 0;

	for (unsigned shift = 0; present; present >>= 1, shift += 8)
		number |= present & 1 ? (size_t)take_byte(cursor) << shift : 0;
	return number;
}

static GString *apply_delta(const GString *base, const GString *delta)
{
	struct cursor cursor = { (const unsigned char *)delta->str, delta->len };
	g_autoptr(GString) bytes = g_string_new(NULL);

	for (int sizes = 0; sizes < 2;)
		sizes += !(take_byte(&cursor) & 0x80);
	while (cursor.left > 0) {
		unsigned code = take_byte(&cursor);
		size_t offset = take_sparse_number(&cursor, code & 0x80 ? code & 0xf : 0);
		size_t size =
			code & 0x80 ? take_sparse_number(&cursor, code >> 4 & 7) ?: 0x10000 : code;

		if (bytes->len + size > LARGEST_OBJECT ||
		    (code & 0x80 && offset + size > base->len))
			return NULL;
		if (code & 0x80)
			g_string_append_len(bytes, base->str + offset, size);
		else
			while (size-- > 0)
				g_string_append_c(bytes, take_byte(&cursor));
	}
	return g_steal_pointer(&bytes);
}

/* Where the object begins in the pack; 0 if it is not there. */
static uint64_t find_packed(const struct pack *pack, const char *id)
{
	uint64_t count = read_number(pack->index, IDS_AT - 4, 4), size = strlen(id) / 2;
	uint64_t offsets = IDS_AT + count * (size + 4);

	for (uint64_t low = 0, high = count; low < high;) {
		uint64_t middle = (low + high) / 2;
		unsigned char bytes[HASH_SIZE];

		if (pread(pack->index, bytes, size, IDS_AT + middle * size) != (ssize_t)size)
			return 0;

		g_autofree char *other = id_from_bytes(bytes, size);
		int order = strcmp(id, other);

		if (order == 0) {
			uint64_t offset = read_number(pack->index, offsets + middle * 4, 4);

			return offset >> 31
			               ? read_number(pack->index,
			                             offsets + count * 4 + (offset & INT32_MAX) * 8,
			                             8)
			               : offset;
		}
		if (order < 0)
			high = middle;
		else
			low = middle + 1;
	}
	return 0;
}

static GString *read_packed(const struct history *history, const struct pack *pack, uint64_t offset,
                            size_t id_size, int depth)
{
	unsigned char header[64];
	struct cursor cursor = { header, pread(pack->data, header, sizeof header, offset) };
	unsigned byte = take_byte(&cursor), type = byte >> 4 & 7;
	uint64_t base_offset = 0;

	while (byte & 0x80)
		byte = take_byte(&cursor);
	if (type == OFFSET_DELTA) {
		uint64_t distance = (byte = take_byte(&cursor)) & 0x7f;

		while (byte & 0x80)
			distance = (distance + 1) << 7 | ((byte = take_byte(&cursor)) & 0x7f);
		base_offset = offset - distance;
	} else if (type == ID_DELTA && cursor.left >= (ssize_t)id_size) {
		g_autofree char *id = id_from_bytes(cursor.at, id_size);

		base_offset = find_packed(pack, id);
		cursor.at += id_size;
	}
	if (cursor.left < 0 || depth > LONGEST_CHAIN || g_get_monotonic_time() > history->deadline)
		return NULL;
	if (type < OFFSET_DELTA)
		return inflate_from(pack->data, offset + (cursor.at - header));

	g_autoptr(GString) base = read_packed(history, pack, base_offset, id_size, depth + 1);
	g_autoptr(GString) delta =
		base ? inflate_from(pack->data, offset + (cursor.at - header)) : NULL;

	return delta ? apply_delta(base, delta) : NULL;
}

static GString *read_unchecked(const struct history *history, const char *id)
{
	for (size_t i = 0; i < history->packs->len; i++) {
		const struct pack *pack = &g_array_index(history->packs, struct pack, i);
		uint64_t offset = find_packed(pack, id);

		if (offset)
			return read_packed(history, pack, offset, strlen(id) / 2, 0);
	}

	g_autofree char *path = g_strdup_printf("objects/%.2s/%s", id, id + 2);
	auto_fd int fd = open_below(history->directory, path, 0);
	GString *bytes = fd >= 0 ? inflate_from(fd, 0) : NULL;

	return bytes ? g_string_erase(bytes, 0, MIN(strlen(bytes->str) + 1, bytes->len)) : NULL;
}

static GString *read_object(const struct history *history, const char *type, const char *id)
{
	g_autoptr(GString) body = read_unchecked(history, id);
	g_autofree char *actual = body ? id_of(type, body, strlen(id)) : NULL;

	return text_equal(actual, id) ? g_steal_pointer(&body) : NULL;
}

static bool is_new(struct history *history, const char *id, const char *path)
{
	return g_hash_table_add(history->seen, g_strconcat(id, path, NULL));
}

/* `wanted` is a mode and an id, as "100644 e69de29...". */
static bool tree_has(struct history *history, const char *id, const char *path, const char *wanted)
{
	g_autoptr(GString) tree =
		is_new(history, id, path) ? read_object(history, "tree", id) : NULL;
	size_t id_size = strlen(id) / 2, length = strcspn(path, "/");

	for (size_t at = 0, end; tree && at < tree->len &&
	                         (end = at + strlen(tree->str + at) + 1) + id_size <= tree->len;
	     at = end + id_size) {
		const char *mode = tree->str + at, *name = strchr(mode, ' ');

		if (!name++ || strlen(name) != length || strncmp(name, path, length) != 0)
			continue;

		g_autofree char *child = id_from_bytes((unsigned char *)tree->str + end, id_size);
		g_autofree char *found = g_strdup_printf("%.*s%s", (int)(name - mode), mode, child);

		return path[length] ? tree_has(history, child, path + length + 1, wanted)
		                    : text_equal(found, wanted);
	}
	return false;
}

static char *id_at(const char *text)
{
	size_t length = strspn(text, "0123456789abcdef");

	return length == 40 || length == 64 ? g_strndup(text, length) : NULL;
}

static bool search(struct history *history, GQueue *commits, const char *path, const char *wanted)
{
	while (commits->length > 0 && g_get_monotonic_time() < history->deadline) {
		g_autofree char *id = g_queue_pop_head(commits);
		g_autoptr(GString) commit =
			is_new(history, id, "") ? read_object(history, "commit", id) : NULL;
		g_autofree char *tree = commit && g_str_has_prefix(commit->str, "tree ")
		                                ? id_at(commit->str + strlen("tree "))
		                                : NULL;

		if (!tree)
			continue;
		if (tree_has(history, tree, path, wanted))
			return true;
		for (char *line = strchr(commit->str, '\n'), *parent;
		     line && g_str_has_prefix(line, "\nparent ") &&
		     (parent = id_at(line + strlen("\nparent ")));
		     line = strchr(line + 1, '\n'))
			g_queue_push_tail(commits, parent);
	}
	return false;
}

static void pack_close(void *data)
{
	release_fd(&((struct pack *)data)->index);
	release_fd(&((struct pack *)data)->data);
}

static GArray *open_packs(int directory)
{
	GArray *packs = g_array_new(false, false, sizeof(struct pack));
	int fd = open_below(directory, "objects/pack", O_DIRECTORY);
	g_autoptr(DIR) listing = fd >= 0 ? fdopendir(fd) : NULL;

	g_array_set_clear_func(packs, pack_close);
	for (struct dirent *each;
	     listing && packs->len < MOST_PACKS && (each = readdir(listing));) {
		if (!g_str_has_suffix(each->d_name, ".idx"))
			continue;

		g_autofree char *data = g_strdup_printf(
			"%.*s.pack", (int)(strlen(each->d_name) - strlen(".idx")), each->d_name);

		g_array_append_val(packs, ((struct pack){ open_listed(fd, each->d_name),
		                                          open_listed(fd, data) }));
	}
	return packs;
}

bool git_history_has(int directory, const char *commits, const char *path, mode_t mode,
                     const GString *bytes)
{
	g_autoptr(GArray) packs = open_packs(directory);
	g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	struct history history = { directory, packs, seen,
		                   g_get_monotonic_time() + LONGEST_SEARCH_US };
	g_auto(GStrv) lines = g_strsplit(commits, "\n", -1);
	GQueue queue = G_QUEUE_INIT;
	char *id;

	for (char **line = lines; *line; line++)
		if ((id = id_at(*line +
		                (**line == '^')))) /* which marks the commit of a packed tag */
			g_queue_push_tail(&queue, id);
	if (queue.length == 0)
		return false;

	g_autofree char *blob = id_of("blob", bytes, strlen(g_queue_peek_head(&queue)));
	g_autofree char *wanted = g_strconcat(S_ISLNK(mode)    ? "120000 "
	                                      : mode & S_IXUSR ? "100755 "
	                                                       : "100644 ",
	                                      blob, NULL);
	/* What a tool has just made up is in no object, and then there is no need to search. */
	g_autoptr(GString) stored = read_unchecked(&history, blob);
	bool found = stored && search(&history, &queue, path, wanted);

	g_queue_clear_full(&queue, g_free);
	return found;
}
