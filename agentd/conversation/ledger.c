#include "agentd/conversation/ledger.h"

#include <pwd.h>

#include "common/database.h"
#include "common/log.h"

#define FORMAT_VERSION 1

static const char schema[] =
	"BEGIN IMMEDIATE;"
	"CREATE TABLE IF NOT EXISTS turns ("
	"  day TEXT NOT NULL DEFAULT (date()), uid INTEGER NOT NULL, conversation TEXT NOT NULL,"
	"  turn INTEGER NOT NULL, model TEXT NOT NULL, input INTEGER NOT NULL,"
	"  cached INTEGER NOT NULL, output INTEGER NOT NULL,"
	"  PRIMARY KEY (day, uid, conversation, turn, model)) STRICT, WITHOUT ROWID;"
	"PRAGMA user_version = " G_STRINGIFY(FORMAT_VERSION) "; COMMIT";

struct Ledger {
	GMutex mutex;
	char *path;
	Database *db;
};

Ledger *ledger_new(const char *folder)
{
	Ledger *ledger = g_new0(Ledger, 1);

	g_mutex_init(&ledger->mutex);
	ledger->path = g_build_filename(folder, "usage.db", NULL);
	return ledger;
}

void ledger_free(Ledger *ledger)
{
	g_clear_pointer(&ledger->db, database_close);
	g_mutex_clear(&ledger->mutex);
	g_free(ledger->path);
	g_free(ledger);
}

static bool ensure_open(Ledger *ledger, GError **error)
{
	g_autoptr(Database) db = ledger->db ? NULL : database_open(ledger->path, error);

	if (!db)
		return ledger->db != NULL;

	int version = database_version(db, FORMAT_VERSION);

	if (version > FORMAT_VERSION)
		return failure(error, "%s has format %d, and this agentd knows only up to %d",
		               ledger->path, version, FORMAT_VERSION);
	database_use_wal(db);
	database_run(db, "PRAGMA synchronous = NORMAL");
	if (version == 0)
		database_run(db, schema);
	if (!database_check(db, error))
		return false;
	ledger->db = g_steal_pointer(&db);
	return true;
}

static char *user_name(uid_t uid)
{
	struct passwd entry, *found = NULL;
	char strings[4096];

	getpwuid_r(uid, &entry, strings, sizeof strings, &found);
	return found ? g_strdup(found->pw_name) : g_strdup_printf("%u", uid);
}

bool ledger_allows(Ledger *ledger, uid_t uid, int64_t budget, GError **error)
{
	if (budget == 0)
		return true;

	hold_lock(&ledger->mutex);

	if (!ensure_open(ledger, error))
		return false;

	int64_t spent = query_number(
		ledger->db,
		"SELECT sum(input - cached + output) FROM turns WHERE day = date() AND uid = ?",
		NUMBER(uid));

	if (!database_check(ledger->db, error))
		return false;
	if (spent < budget)
		return true;
	log_user_event(EVENT_BUDGET_SPENT, uid, NULL, "user %u has reached agent.tokens_per_day",
	               uid);
	g_set_error(error, RPC_ERROR, RPC_REFUSED,
	            "you have spent %" PRId64 " tokens today, and agent.tokens_per_day is %" PRId64
	            "; the count starts again at midnight UTC",
	            spent, budget);
	return false;
}

bool ledger_add(Ledger *ledger, const struct turn *turn, const struct usage *usage, GError **error)
{
	hold_lock(&ledger->mutex);

	if (!ensure_open(ledger, error))
		return false;
	execute(ledger->db,
	        "INSERT INTO turns (uid, conversation, turn, model, input, cached, output)"
	        "  VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT DO UPDATE"
	        "  SET input = input + ?5, cached = cached + ?6, output = output + ?7",
	        NUMBER(turn->uid), TEXT(turn->conversation), NUMBER(turn->number),
	        TEXT(turn->model), NUMBER(usage->input), NUMBER(usage->cached),
	        NUMBER(usage->output));
	return database_check(ledger->db, error);
}

void ledger_log_turn(const struct turn *turn, const struct usage *spent, const char *stop_reason)
{
	g_autofree char *user = user_name(turn->uid);

	log_user_event(EVENT_TURN, turn->uid,
	               json_pack("{s:s, s:o, s:s, s:o, s:s, s:I, s:I, s:I}", "event", "turn",
	                         "user", json_from_text(user), "conversation", turn->conversation,
	                         "model", json_from_text(turn->model), "stop_reason", stop_reason,
	                         "input", spent->input, "cached", spent->cached, "output",
	                         spent->output),
	               "%s turn %s %s: %lld tokens in, %lld of them cached, %lld out", user,
	               turn->model, stop_reason, spent->input, spent->cached, spent->output);
}

json_t *ledger_today(Ledger *ledger, const uid_t *uid, GError **error)
{
	hold_lock(&ledger->mutex);

	if (!ensure_open(ledger, error))
		return NULL;

	json_auto_t *all = json_array();
	g_autoptr(Rows) rows =
		query(ledger->db,
	              "SELECT uid, model, count(*), sum(input), sum(cached), sum(output) FROM turns"
	              "  WHERE day = date() AND (?1 < 0 OR uid = ?1) GROUP BY uid, model",
	              NUMBER(uid ? (int64_t)*uid : -1));

	while (next_row(ledger->db, rows)) {
		g_autofree char *user = user_name(column_number(rows, 0));

		json_array_append_new(
			all,
			json_pack("{s:I, s:o, s:o, s:I, s:I, s:I, s:I}", "uid",
		                  column_number(rows, 0), "user", json_from_text(user), "model",
		                  json_from_text(column_text(rows, 1)), "turns",
		                  column_number(rows, 2), "input", column_number(rows, 3), "cached",
		                  column_number(rows, 4), "output", column_number(rows, 5)));
	}
	return database_check(ledger->db, error) ? json_incref(all) : NULL;
}

bool ledger_prune(Ledger *ledger, int64_t keep_days, GError **error)
{
	hold_lock(&ledger->mutex);

	if (!ensure_open(ledger, error))
		return false;
	execute(ledger->db, "DELETE FROM turns WHERE julianday(date()) - julianday(day) > ?",
	        NUMBER(keep_days));
	return database_check(ledger->db, error);
}
