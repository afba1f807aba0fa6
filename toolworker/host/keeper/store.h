/* One workspace's checkpoints, in SQLite. docs/undo.md describes the tables.
 * Once the store is open no operation fails: trouble ends the keeper, SQLite rolls back, and the
 * next keeper carries on from the last commit. */
#pragma once

#include <sqlite3.h>
#include <stdint.h>

#include "common/error.h"

typedef struct Store Store;

/* `give_up` must not return. All the files that the store will ever need are open afterwards. */
Store *store_open(const char *path, void (*give_up)(const char *why), GError **error);

/* Every use lies between these two, which exclude other keepers. */
void store_begin(Store *store);
void store_commit(Store *store);
/* Commits, waits for the disk, and begins again without letting another keeper in. */
void store_make_durable(Store *store);

/* Keepers have numbers, so that one can tell when another has died. */
int64_t store_keeper(const Store *store);
bool store_keeper_lives(const Store *store, int64_t keeper);

struct parameter {
	enum {
		END_OF_PARAMETERS,
		NUMBER_PARAMETER,
		TEXT_PARAMETER
	} type;
	int64_t number;
	const char *text; /* any bytes but NUL; may be null */
};

#define NUMBER(value) \
	{ \
		NUMBER_PARAMETER, .number = (value) \
	}
#define TEXT(value) \
	{ \
		TEXT_PARAMETER, .text = (value) \
	}

/* The SQL must be a literal, since its address is what finds the prepared statement again. */
#define query(store, sql, ...) store_query(store, "" sql, (struct parameter[16]){ __VA_ARGS__ })
/* The first column of the first row, or else 0. */
#define query_number(store, ...) store_number(store, query(store, __VA_ARGS__))
#define execute(store, ...) ((void)query_number(store, __VA_ARGS__))

typedef sqlite3_stmt Rows;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Rows, sqlite3_reset)

Rows *store_query(Store *store, const char *sql, const struct parameter *parameters);
int64_t store_number(Store *store, Rows *rows);
bool next_row(Store *store, Rows *rows);

#define column_number sqlite3_column_int64
#define column_text(rows, index) ((const char *)sqlite3_column_text(rows, index))

/* The number under which these bytes are kept. 0 if they are new and `may_add` is false. */
int64_t store_keep(Store *store, const GString *bytes, bool may_add);
/* Empty for a number that is not one of those. */
GString *store_content(Store *store, int64_t content);
int64_t store_size(Store *store);
/* Removes the contents that nothing refers to. */
void store_sweep(Store *store);
