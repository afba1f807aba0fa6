#include "toolworker/jailed/files/image.h"

#include "common/text.h"

enum {
	LARGEST_IMAGE = 3750000, /* 5 MB in base64 */
	LONGEST_SIDE = 8000,     /* pixels; a larger image is refused */
};

struct size {
	uint32_t width, height;
};

/* These give 0 past the end. */
static uint32_t big_endian(const GString *bytes, size_t at, size_t count)
{
	uint32_t value = 0;

	for (size_t i = 0; i < count && at + count <= bytes->len; i++)
		value = value << 8 | (unsigned char)bytes->str[at + i];
	return value;
}

static uint32_t little_endian(const GString *bytes, size_t at, size_t count)
{
	return GUINT32_SWAP_LE_BE(big_endian(bytes, at, count)) >> (32 - 8 * count);
}

static struct size png_size(const GString *bytes)
{
	return (struct size){ big_endian(bytes, 16, 4), big_endian(bytes, 20, 4) };
}

static struct size gif_size(const GString *bytes)
{
	return (struct size){ little_endian(bytes, 6, 2), little_endian(bytes, 8, 2) };
}

/* Segments follow one another until a start-of-frame, which is C0 to CF but for three. */
static struct size jpeg_size(const GString *bytes)
{
	for (size_t at = 2; big_endian(bytes, at, 1) == 0xff;) {
		uint32_t marker = big_endian(bytes, at + 1, 1);

		if ((marker & 0xf0) == 0xc0 && marker != 0xc4 && marker != 0xc8 && marker != 0xcc)
			return (struct size){ big_endian(bytes, at + 7, 2),
				              big_endian(bytes, at + 5, 2) };
		at += marker == 0xff ? 1 : 2 + big_endian(bytes, at + 2, 2);
	}
	return (struct size){ 0 };
}

static struct size webp_size(const GString *bytes)
{
	uint32_t packed = little_endian(bytes, 21, 4);

	switch (big_endian(bytes, 15, 1)) {
	case 'X':
		return (struct size){ little_endian(bytes, 24, 3) + 1,
			              little_endian(bytes, 27, 3) + 1 };
	case 'L':
		return (struct size){ (packed & 0x3fff) + 1, (packed >> 14 & 0x3fff) + 1 };
	default:
		return (struct size){ little_endian(bytes, 26, 2) & 0x3fff,
			              little_endian(bytes, 28, 2) & 0x3fff };
	}
}

static const struct format {
	const char *type;
	size_t offset;
	const char *signature;
	struct size (*size)(const GString *bytes);
} formats[] = {
	{ "image/png", 0, "\x89PNG\r\n\x1a\n", png_size },
	{ "image/jpeg", 0, "\xff\xd8\xff", jpeg_size },
	{ "image/gif", 0, "GIF87a", gif_size },
	{ "image/gif", 0, "GIF89a", gif_size },
	{ "image/webp", 8, "WEBPVP8", webp_size },
	{ 0 },
};

static const struct format *format_of(const char *head, size_t length)
{
	const struct format *format = formats;

	for (; format->type; format++)
		if (length >= format->offset + strlen(format->signature) &&
		    memcmp(head + format->offset, format->signature, strlen(format->signature)) ==
		            0)
			break;
	return format;
}

const char *image_type(const char *head, size_t length)
{
	return format_of(head, length)->type;
}

static bool check_length(const char *name, size_t length, GError **error)
{
	return length <= LARGEST_IMAGE ||
	       failure(error, "%s is over %d bytes, the most for an image; make a smaller copy",
	               name, LARGEST_IMAGE);
}

static bool check_size(const char *name, const char *type, struct size size, GError **error)
{
	if (!type)
		return failure(error, "%s is not PNG, JPEG, GIF or WebP", name);
	if (size.width == 0 || size.height == 0)
		return failure(error, "%s begins like %s, but is damaged", name, type);
	return MAX(size.width, size.height) <= LONGEST_SIDE ||
	       failure(error, "%s is %ux%u; make a copy with no side over %d pixels", name,
	               size.width, size.height, LONGEST_SIDE);
}

json_t *image_encode(const char *name, const GString *bytes, GString *caption, GError **error)
{
	const struct format *format = format_of(bytes->str, bytes->len);
	struct size size = format->type ? format->size(bytes) : (struct size){ 0 };

	if (!check_length(name, bytes->len, error) || !check_size(name, format->type, size, error))
		return NULL;

	g_autofree char *data = g_base64_encode((const unsigned char *)bytes->str, bytes->len);

	g_string_append_printf(caption, "%s: %s, %ux%u.", name, format->type, size.width,
	                       size.height);
	return json_pack("{s:s, s:s}", "data", data, "mimeType", format->type);
}

bool image_attach(struct call *call, const struct file *file, GError **error)
{
	g_autoptr(GString) bytes = check_length(file->name, file->status.st_size, error)
	                                   ? file_read_whole(file, error)
	                                   : NULL;

	return bytes &&
	       (call->extras->image = image_encode(file->name, bytes, call->output, error));
}
