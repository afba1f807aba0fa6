#include "toolworker/host/signer/messages.h"

#include <stdint.h>

#include "common/text.h"

#define SIGNED_FILE "SSHSIG"

enum {
	SSH_MSG_USERAUTH_REQUEST = 50,
	LONGEST_LABEL = 64,
};

/* What is left to read. After a read past the end, `bytes` is null for good. */
struct cursor {
	const uint8_t *bytes;
	size_t length;
};

static struct cursor cursor_of(GBytes *message)
{
	return (struct cursor){ g_bytes_get_data(message, NULL), g_bytes_get_size(message) };
}

static struct cursor take(struct cursor *from, size_t length)
{
	const uint8_t *start = from->bytes;

	if (!start || length > from->length)
		return *from = (struct cursor){ 0 };
	*from = (struct cursor){ start + length, from->length - length };
	return (struct cursor){ start, length };
}

static uint32_t take_number(struct cursor *from, size_t size)
{
	struct cursor digits = take(from, size);
	uint32_t number = 0;

	for (size_t i = 0; i < digits.length; i++)
		number = number << 8 | digits.bytes[i];
	return number;
}

static struct cursor take_string(struct cursor *from)
{
	return take(from, take_number(from, sizeof(uint32_t)));
}

static bool equals(struct cursor field, const void *bytes, size_t length)
{
	return field.bytes && bytes && field.length == length &&
	       memcmp(field.bytes, bytes, length) == 0;
}

static bool spells(struct cursor field, const char *text)
{
	return equals(field, text, strlen(text));
}

enum agent_request agent_request_kind(GBytes *request)
{
	struct cursor rest = cursor_of(request);

	switch (take_number(&rest, 1)) {
	case SSH_AGENTC_REQUEST_IDENTITIES:
		return AGENT_LIST;
	case SSH_AGENTC_SIGN_REQUEST:
		return AGENT_SIGN;
	case SSH_AGENTC_EXTENSION:
		return spells(take_string(&rest), "session-bind@openssh.com")
		               ? AGENT_BIND
		               : AGENT_UNKNOWN_EXTENSION;
	default:
		return AGENT_FORBIDDEN;
	}
}

/* As `ssh-add -l` shows a key's. */
static json_t *fingerprint(struct cursor key)
{
	g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
	uint8_t digest[32];

	g_checksum_update(sum, key.bytes, (ssize_t)key.length);
	g_checksum_get_digest(sum, digest, &(size_t){ sizeof digest });

	g_autofree char *digits = g_base64_encode(digest, sizeof digest);

	return json_sprintf("SHA256:%.*s", (int)strcspn(digits, "="), digits);
}

static json_t *label(struct cursor field)
{
	return json_from_bytes((const char *)field.bytes, MIN(field.length, LONGEST_LABEL));
}

static struct cursor comment_of(struct cursor key, GBytes *keys)
{
	struct cursor rest = cursor_of(keys);
	bool is_list = take_number(&rest, 1) == SSH_AGENT_IDENTITIES_ANSWER;

	take_number(&rest, sizeof(uint32_t));
	while (is_list && rest.length > 0) {
		struct cursor listed = take_string(&rest), comment = take_string(&rest);

		if (equals(listed, key.bytes, key.length))
			return comment;
	}
	return (struct cursor){ 0 };
}

/* OpenSSH's PROTOCOL.sshsig. */
static struct cursor namespace_in(struct cursor data)
{
	return spells(take(&data, strlen(SIGNED_FILE)), SIGNED_FILE) ? take_string(&data)
	                                                             : (struct cursor){ 0 };
}

/* RFC 4252, 7. */
static struct cursor user_in(struct cursor data)
{
	take_string(&data); /* the session's id */

	bool is_login = take_number(&data, 1) == SSH_MSG_USERAUTH_REQUEST;
	struct cursor user = take_string(&data);

	return is_login && spells(take_string(&data), "ssh-connection") ? user
	                                                                : (struct cursor){ 0 };
}

json_t *signature_describe(GBytes *request, GBytes *keys, GError **error)
{
	struct cursor rest = cursor_of(request);

	take_number(&rest, 1);

	struct cursor key = take_string(&rest), data = take_string(&rest);
	struct cursor comment = data.bytes ? comment_of(key, keys) : data;
	struct cursor space = namespace_in(data), user = user_in(data);

	if (!space.bytes && !user.bytes)
		failure(error,
		        "the user's ssh keys sign only logins, and what `ssh-keygen -Y sign` does");
	else if (!comment.bytes)
		failure(error, "the user's ssh-agent does not have that key");
	else
		return json_pack("{s:o, s:o, s:o}", "key", fingerprint(key), "comment",
		                 label(comment), space.bytes ? "namespace" : "user",
		                 label(space.bytes ? space : user));
	return NULL;
}
