/* Reads any bytes as a model's stream, in each dialect, and sends what is kept of it back. The
 * first byte is the size of the pieces. */
#include "agentd/conversation/tidy.h"
#include "agentd/model/api.h"
#include "tests/fuzz/support/fuzz.h"

static const struct dialect *const dialects[] = { &anthropic_dialect, &chat_dialect,
	                                          &responses_dialect };

static void send_back(const Reply *reply)
{
	g_autoptr(GHashTable) used_ids = g_hash_table_new(g_str_hash, g_str_equal);
	json_auto_t *message = json_pack("{s:s, s:o}", "role", "assistant", "content",
	                                 tidy_reply(reply->content, true, used_ids));

	for (size_t i = 0; i < G_N_ELEMENTS(dialects); i++) {
		json_auto_t *translated = json_array();

		dialects[i]->translate(translated, message, 0);
		assert(json_array_size(translated) == 1 || dialects[i] == &responses_dialect);
	}
}

static void play(const struct dialect *dialect, const char *bytes, size_t size, size_t piece)
{
	g_autoptr(Reply) reply = reply_new(NULL);
	struct stream stream = { dialect, reply };
	g_autoptr(Events) events = events_new(api_take_event, &stream);

	for (size_t done = 0; done < size; done += piece)
		if (!events_feed(events, bytes + done, MIN(piece, size - done), NULL))
			return;
	dialect->conclude(reply);
	reply_finish(reply);
	send_back(reply);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	for (size_t i = 0; size > 0 && i < G_N_ELEMENTS(dialects); i++)
		play(dialects[i], (const char *)data + 1, size - 1, data[0] + 1);
	return 0;
}
