/* Any bytes as a request to the ssh-agent, and as its list of keys. They are split at "||". */
#include "tests/fuzz/support/fuzz.h"
#include "toolworker/host/signer/messages.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const uint8_t *split = memmem(data, size, "||", 2), *end = data + size;
	g_autoptr(GBytes) request = g_bytes_new(data, (split ?: end) - data);
	g_autoptr(GBytes) keys = g_bytes_new(split ? split + 2 : end, split ? end - split - 2 : 0);
	enum agent_request kind = agent_request_kind(request);
	json_auto_t *signature =
		kind == AGENT_SIGN ? signature_describe(request, keys, NULL) : NULL;

	assert(kind == AGENT_FORBIDDEN || data[0] == 11 || data[0] == 13 || data[0] == 27);
	assert(kind != AGENT_BIND || memcmp(data + 5, "session-bind@", 13) == 0);
	if (!signature)
		return 0;
	assert(g_str_has_prefix(json_get_text(signature, "key"), "SHA256:"));
	assert(memmem(data, size, json_object_get(signature, "user") ? "ssh-connection" : "SSHSIG",
	              6));
	return 0;
}
