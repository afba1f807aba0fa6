#include "agentctl/steering.h"

#include <signal.h>

#include "agentctl/interrupt.h"
#include "agentctl/terminal/typeahead.h"
#include "common/meta_acp.h"
#include "common/text.h"

struct Steering {
	void (*taken)(void *context, const char *text);
	void *context;
	struct typeahead typeahead;
	GPtrArray *messages; /* that the model has not had, oldest first */
	Rpc *agent;          /* null unless a prompt is being answered */
	json_t *session;
};

struct message {
	Steering *steering;
	char *text;
	json_int_t request; /* 0 unless agentd has it */
};

static void free_message(void *message)
{
	g_free(((struct message *)message)->text);
	g_free(message);
}

Steering *steering_new(void (*taken)(void *context, const char *text), void *context)
{
	Steering steering = { taken,
		              context,
		              { g_string_new(NULL), g_string_new(NULL) },
		              g_ptr_array_new_with_free_func(free_message) };

	return g_memdup2(&steering, sizeof steering);
}

void steering_free(Steering *steering)
{
	g_string_free(steering->typeahead.unread, true);
	g_string_free(steering->typeahead.draft, true);
	g_ptr_array_unref(steering->messages);
	g_free(steering);
}

void steering_begin(Steering *steering, Rpc *agent, json_t *session)
{
	steering->agent = agent;
	steering->session = session;
}

void steering_end(Steering *steering)
{
	for (unsigned i = 0; steering->agent && i < steering->messages->len; i++) {
		struct message *message = steering->messages->pdata[i];

		rpc_forget(steering->agent, message->request);
		message->request = 0;
	}
	steering->agent = NULL;
}

static void on_answer(void *context, json_t *result, const GError *error G_GNUC_UNUSED)
{
	struct message *message = context;
	Steering *steering = message->steering;

	message->request = 0;
	if (!json_is_true(json_object_get(result, "taken")))
		return;
	steering->taken(steering->context, message->text);
	g_ptr_array_remove(steering->messages, message);
}

void steering_say(Steering *steering, const char *text)
{
	if (text_is_blank(text))
		return;

	struct message *message = g_new(struct message, 1);

	*message = (struct message){ steering, g_strstrip(g_utf8_make_valid(text, -1)) };
	g_ptr_array_add(steering->messages, message);
	if (steering->agent && !g_regex_match_simple("^(!|/[a-z]+(\\s|$))", message->text, 0, 0))
		message->request = rpc_request(steering->agent, ACP_STEER,
		                               json_pack("{s:O, s:[{s:s, s:s}]}", "sessionId",
		                                         steering->session, "prompt", "type",
		                                         "text", "text", message->text),
		                               on_answer, message);
}

bool steering_read_keys(Steering *steering)
{
	struct typeahead *typeahead = &steering->typeahead;
	bool is_there = typeahead_read(typeahead, STDIN_FILENO);

	for (enum keystroke stroke; (stroke = typeahead_next(typeahead));)
		if (stroke == KEY_SEND) {
			steering_say(steering, typeahead->draft->str);
			g_string_truncate(typeahead->draft, 0);
		} else if (interrupt_count() == 0) {
			interrupt_note(SIGINT);
		}
	return is_there;
}

void steering_draw(const Steering *steering, GString *rows)
{
	g_string_append_c(rows, '\n');
	for (unsigned i = 0; i < steering->messages->len; i++) {
		const struct message *message = steering->messages->pdata[i];
		g_autofree char *line = text_printable(message->text);

		g_string_append_printf(rows, DIM "%s: " PLAIN "%s\n",
		                       message->request ? "At the next step" : "After this turn",
		                       line);
	}
	typeahead_draw(&steering->typeahead, rows);
}

char *steering_next_message(Steering *steering)
{
	if (steering->messages->len == 0)
		return NULL;

	char *text = g_steal_pointer(&((struct message *)steering->messages->pdata[0])->text);

	g_ptr_array_remove_index(steering->messages, 0);
	return text;
}

char *steering_take_all(Steering *steering)
{
	g_autoptr(GString) all = g_string_new(NULL);
	GString *draft = steering->typeahead.draft;

	for (char *text; (text = steering_next_message(steering)); g_free(text))
		g_string_append_printf(all, "%s%s", all->len ? "\n" : "", text);
	g_string_append_printf(all, "%s%s", all->len && draft->len ? "\n" : "", draft->str);
	g_string_truncate(draft, 0);
	steering->typeahead.pasting = false;
	return g_utf8_make_valid(all->str, -1);
}
