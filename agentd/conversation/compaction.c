/* The model reads the conversation as plain text, in as many parts as it takes, and carries its
 * summary from each part to the next. So a conversation of any size can be summarised, and so can
 * one that the API rejects for some other reason. */
#include "agentd/conversation/compaction.h"

#include "agentd/conversation/system_prompt.h"
#include "common/text.h"

enum {
	DUE_PERCENT = 85,
	PART_BYTES_PER_TOKEN = 2, /* of the room; text has about twice that, so half is left */
	SMALLEST_PART = 1 << 10,
	EXCERPT_LIMIT = 4 << 10, /* of a call's arguments, or of a result */
};

static const char instructions[] =
	"You summarise the transcript of a conversation between a user and a software engineering "
	"agent. The agent will go on from your summary alone. Keep: all that the user asked for or "
	"ruled out, in their words where it matters; what was done and learned, with exact paths, "
	"names, commands and errors; what failed; and what remains to do. Do not answer or continue "
	"the conversation. Write only the summary.";

/* How many tokens a request may have. */
static int64_t room(const Conversation *conversation)
{
	const struct profile *profile = model_profile(conversation->model);

	return profile->window - profile->reserve;
}

bool compaction_is_due(const Conversation *conversation)
{
	const History *history = conversation->history;

	return json_array_size(history->messages) > 1 &&
	       history->tokens > room(conversation) * DUE_PERCENT / 100;
}

/* Both ends, since output often says most at its end. */
static void append_excerpt(GString *out, const char *text)
{
	size_t length = strlen(text);

	if (length <= EXCERPT_LIMIT)
		g_string_append(out, text);
	else
		g_string_append_printf(out, "%.*s\n[…]\n%s",
		                       (int)text_cut(text, length, EXCERPT_LIMIT / 2), text,
		                       text + text_cut(text, length, length - EXCERPT_LIMIT / 2));
}

static void transcribe_block(GString *out, const char *role, const json_t *block)
{
	if (block_is(block, "text")) {
		g_string_append_printf(out, "\n\n%s: %s", role, json_get_text(block, "text"));
	} else if (block_is(block, "tool_use")) {
		g_autoptr(GString) arguments = g_string_new(NULL);

		json_append(arguments, json_object_get(block, "input"));
		g_string_append_printf(out, "\n\ncall: %s ", json_get_text(block, "name"));
		append_excerpt(out, arguments->str);
	} else if (block_is(block, "tool_result")) {
		g_autofree char *text = blocks_text(json_object_get(block, "content"), "text");

		append_excerpt(g_string_append(out, "\n\nresult: "), text);
	}
}

static GString *transcribe(const json_t *messages)
{
	GString *out = g_string_new(NULL);
	json_t *message, *block;
	size_t i, j;

	json_array_foreach (messages, i, message)
		json_array_foreach (json_object_get(message, "content"), j, block)
			transcribe_block(out, json_get_text(message, "role"), block);
	return out;
}

/* Replaces `summary` with one that covers the part too. */
static bool absorb(Conversation *conversation, const char *focus, GString *summary,
                   const char *part, size_t length, GError **error)
{
	g_autofree char *text = g_strdup_printf(
		"<summary-so-far>\n%s\n</summary-so-far>\n\n<transcript>%.*s\n</transcript>\n\n"
		"Write one summary that covers both.%s%s",
		summary->len > 0 ? summary->str : "The conversation begins here.", (int)length,
		part, focus ? " The user asks this of it: " : "", focus ?: "");
	json_auto_t *messages =
		json_pack("[{s:s, s:[o]}]", "role", "user", "content", block_text(text));
	const struct request request = { instructions, .messages = messages, .quiet = true };
	g_autoptr(Reply) reply = conversation_ask(conversation, &request, error);

	if (!reply)
		return false;

	g_autofree char *written = blocks_text(reply->content, "text");

	if (text_is_blank(written) || reply->stop == STOP_REFUSED)
		return failure(error, "the model wrote no summary");
	g_string_assign(summary, written);
	return true;
}

/* Halves `part_size` for as long as the API finds a part too long. */
static bool summarise(Conversation *conversation, const char *focus, GString *summary,
                      size_t *part_size, GError **error)
{
	g_autoptr(GString) transcript = transcribe(conversation->history->messages);

	for (size_t done = 0; done < transcript->len;) {
		const char *part = transcript->str + done;
		size_t length = text_cut(part, transcript->len - done, *part_size);

		if (absorb(conversation, focus, summary, part, length, error)) {
			done += length;
		} else if (g_error_matches(*error, MODEL_ERROR, MODEL_TOO_LONG) &&
		           length > SMALLEST_PART) {
			g_clear_error(error);
			*part_size = length / 2;
		} else {
			return false;
		}
	}
	return true;
}

/* The user's own words are worth more than a summary of them, if there is room. */
static void add_task(json_t *content, json_t *prompt, size_t limit)
{
	g_autofree char *text = blocks_text(prompt, "text");

	if (strlen(text) < limit) {
		json_array_append_new(content, block_text("[The user's latest prompt was:]"));
		json_array_extend(content, prompt);
	}
	json_array_append_new(content, block_text("[Go on from where the summary ends.]"));
}

bool compact(Conversation *conversation, enum occasion occasion, const char *focus, GError **error)
{
	History *history = conversation->history;
	size_t part_size = MAX(room(conversation) * PART_BYTES_PER_TOKEN, SMALLEST_PART);
	g_autoptr(GString) summary = g_string_new(NULL);

	caller_notice(conversation->caller, "Summarising the conversation to make room.");
	if (!summarise(conversation, focus, summary, &part_size, error))
		return failure_within(error, "cannot summarise the conversation");
	g_string_prepend(summary, "[The conversation so far was replaced by this summary:]\n\n");

	json_t *content = json_pack("[o]", block_text(summary->str));

	if (occasion != BETWEEN_TURNS)
		add_task(content, history_last_prompt(history),
		         occasion == LAST_RESORT ? 0 : part_size / 2);
	if (!history_add(history, json_pack("{s:s, s:o}", "kind", "summary", "content", content),
	                 error) ||
	    !system_prompt_add(conversation, error))
		return false;
	caller_notice(conversation->caller, "Summarised: the context now holds about %lld tokens.",
	              history->tokens);
	return true;
}
