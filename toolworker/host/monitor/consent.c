#include "toolworker/host/monitor/consent.h"

#include "common/meta.h"
#include "common/text.h"
#include "toolworker/host/monitor/calls.h"
#include "toolworker/host/monitor/grants.h"

enum {
	MOST_WAITING = 128,  /* half of the proxy's connections, so that others go on */
	MOST_QUESTIONS = 8,  /* that wait their turn; more is a flood */
	MOST_GRANTED = 1000, /* in one conversation */
	QUIET_US = 10 * G_USEC_PER_SEC,
};

#define DECLINED "the user declined it"
#define NOT_ASKED "the user was not asked, after a refusal or a flood of hosts just before"

struct waiter {
	json_t *id; /* null once its proxy has gone */
	json_t *params;
	char *entry, *question;
	bool is_signature;
	consent_handler *handler;
};

bool consent_check(const struct session *session, GError **error)
{
	const char *ask = session->settings->config->network.ask;
	uid_t uid = session->client.person.uid;

	if (!session->settings->plan->namespaces)
		return failure(
			error,
			"a network needs jail.isolation=namespaces: Landlock alone cannot enforce it");
	if (text_equal(ask, "false"))
		return failure(error, "network.ask is false");
	return text_equal(ask, "true") || uid == geteuid() || uid == 0 ||
	       failure(error,
	               "only the toolworker's administrator can allow hosts, unless they set network.ask=true");
}

bool consent_covers(const struct session *session, const struct endpoint *endpoint)
{
	if (hosts_allow((const char *const *)session->settings->plan->network.listed, endpoint) ||
	    entries_allow(session->network.granted, endpoint) ||
	    entries_allow(session->network.once, endpoint))
		return true;

	json_auto_t *stored = consent_check(session, NULL) ? grants_load(session, NULL) : NULL;

	return entries_allow(stored, endpoint);
}

static bool record(struct session *session, const char *entry, const char *scope, GError **error)
{
	json_t *record = session_record(session, "grant");

	record_set_label(record, "subject", entry);
	record_set_label(record, "scope", scope);
	return session_log(session, record, error);
}

bool consent_grant(struct session *session, const char *entry, const char *scope, GError **error)
{
	json_t **list =
		text_equal(scope, SCOPE_ONCE) ? &session->network.once : &session->network.granted;

	if (json_array_size(*list) >= MOST_GRANTED)
		return failure(error, "%d hosts are allowed already, which is the limit",
		               MOST_GRANTED);
	if (!record(session, entry, scope, error))
		return false;
	entries_remove(session->network.declined, entry);
	if (text_equal(scope, SCOPE_ALWAYS))
		return grants_add(session, entry, error);
	entries_add(list, entry);
	return true;
}

bool consent_forget(struct session *session, const char *entry, GError **error)
{
	size_t removed = entries_remove(session->network.granted, entry) +
	                 entries_remove(session->network.once, entry);

	return grants_remove(session, entry, &removed, error) &&
	       (removed > 0 ||
	        failure(error, "%s is not among the hosts that you allowed", entry)) &&
	       record(session, entry, "none", error);
}

static void release(struct session *session, struct waiter *waiter, const char *refusal)
{
	if (waiter->id)
		waiter->handler(session, waiter->id, waiter->params, refusal);
	json_decref(waiter->id);
	json_decref(waiter->params);
	g_free(waiter->entry);
	g_free(waiter->question);
	g_free(waiter);
}

/* Answers those that wait for the entry; all, if it is null. */
static void settle(struct session *session, const char *entry, const char *refusal)
{
	GQueue *waiting = &session->network.waiting;

	for (size_t left = waiting->length; left > 0; left--) {
		struct waiter *waiter = g_queue_pop_head(waiting);

		if (entry && !text_equal(waiter->entry, entry))
			g_queue_push_tail(waiting, waiter);
		else
			release(session, waiter, refusal);
	}
}

static void pause_timeouts(struct session *session, bool paused)
{
	link_notify(&session->links[JAIL], "pause", json_pack("{s:b}", "paused", paused));
}

static answer_handler on_answer;

static void ask_next(struct session *session)
{
	const struct waiter *first = g_queue_peek_head(&session->network.waiting);
	bool asked =
		first && first->id &&
		calls_ask(session, first->question,
	                  json_pack("{s:s, s:s, s:[s, s, s*]}", META_NETWORK, first->entry,
	                            META_REASON, first->question, META_SCOPES, SCOPE_ONCE,
	                            SCOPE_CONVERSATION, first->is_signature ? NULL : SCOPE_ALWAYS),
	                  on_answer);

	if (!asked)
		settle(session, NULL, "there is nobody to ask");
	pause_timeouts(session, asked);
}

static void on_answer(void *context, enum answer answer, const char *how)
{
	static const char *const scopes[] = { [ANSWER_YES] = SCOPE_ONCE,
		                              [ANSWER_FOR_CONVERSATION] = SCOPE_CONVERSATION,
		                              [ANSWER_ALWAYS] = SCOPE_ALWAYS };
	struct session *session = context;
	const struct waiter *first = g_queue_peek_head(&session->network.waiting);
	g_autofree char *entry = g_strdup(first->entry);
	g_autoptr(GError) refusal = NULL;

	if (text_equal(how, "--yes"))
		failure(&refusal, "--yes never %s",
		        first->is_signature ? "allows that" : "opens the network");
	else if (answer == ANSWER_NONE || !text_equal(how, "prompt"))
		failure(&refusal, "nobody answered");
	else if (answer == ANSWER_NO)
		failure(&refusal, DECLINED);
	else if (!first->is_signature)
		consent_grant(session, entry, scopes[answer], &refusal);
	else if (record(session, entry, answer == ANSWER_YES ? SCOPE_ONCE : SCOPE_CONVERSATION,
	                &refusal) &&
	         answer != ANSWER_YES)
		entries_add(&session->network.signing, entry);
	if (answer == ANSWER_NO && text_equal(how, "prompt") && !first->is_signature)
		entries_add(&session->network.declined, entry);
	if (first->is_signature && answer == ANSWER_YES && !refusal)
		release(session, g_queue_pop_head(&session->network.waiting), NULL);
	else
		settle(session, entry, refusal ? refusal->message : NULL);
	if (refusal || session->network.is_flooded) {
		session->network.quiet_until = g_get_monotonic_time() + QUIET_US;
		settle(session, NULL, NOT_ASKED);
	}
	session->network.is_flooded = false;
	ask_next(session);
}

static bool has_room(const GQueue *waiting, const char *entry)
{
	g_autoptr(GHashTable) entries = g_hash_table_new(g_str_hash, g_str_equal);

	g_hash_table_add(entries, (char *)entry);
	for (const GList *link = waiting->head; link; link = link->next)
		g_hash_table_add(entries, ((struct waiter *)link->data)->entry);
	return g_hash_table_size(entries) <= MOST_QUESTIONS;
}

void consent_seek(struct session *session, json_t *id, json_t *params, const struct wish *wish,
                  consent_handler *handler)
{
	GQueue *waiting = &session->network.waiting;
	const char *entry = wish->entry;
	int64_t now = g_get_monotonic_time();

	if (entries_hold(session->network.declined, entry))
		return handler(session, id, params, DECLINED);
	if (now < session->network.quiet_until) {
		/* A flood goes on with new names. A program that retries one gets its question. */
		if (!entries_hold(session->network.unasked, entry)) {
			session->network.quiet_until = now + QUIET_US;
			if (json_array_size(session->network.unasked) < MOST_QUESTIONS)
				entries_add(&session->network.unasked, entry);
		}
		return handler(session, id, params, NOT_ASKED);
	}
	json_array_clear(session->network.unasked);
	session->network.is_flooded |= !has_room(waiting, entry);
	if (!has_room(waiting, entry) || waiting->length == MOST_WAITING)
		return handler(session, id, params, "too many connections wait for the user");

	struct waiter waiter = { json_incref(id),          json_incref(params), g_strdup(entry),
		                 g_strdup(wish->question), wish->is_signature,  handler };

	g_queue_push_tail(waiting, g_memdup2(&waiter, sizeof waiter));
	if (waiting->length == 1)
		ask_next(session);
}

void consent_expire(struct session *session)
{
	json_array_clear(session->network.once);
	session->network.quiet_until = 0;
}

/* They stay in line, since the first one's question is open. */
void consent_lose_proxy(struct session *session)
{
	for (GList *link = session->network.waiting.head; link; link = link->next)
		json_decref(g_steal_pointer(&((struct waiter *)link->data)->id));
}

void consent_clear(struct session *session)
{
	json_decref(session->network.once);
	json_decref(session->network.granted);
	json_decref(session->network.declined);
	json_decref(session->network.signing);
	json_decref(session->network.unasked);
}
