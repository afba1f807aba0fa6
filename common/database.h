/* SQLite, for one thread at a time. A failed statement yields no rows, and the failure is kept
 * until database_check() is asked, so that a run of statements needs one test. A program that uses
 * this links SQLite itself; the others do not. */
#pragma once

#include <sqlite3.h>
#include <stdint.h>

#include "common/error.h"

typedef struct Database Database;

/* Makes the file, for its owner alone, if there is none. */
Database *database_open(const char *path, GError **error);
void database_close(Database *db);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Database, database_close)

/* False, once, if anything has failed since the last time. */
bool database_check(Database *db, GError **error);
/* From now on a failure calls this instead, which must not return. */
void database_on_failure(Database *db, void (*give_up)(const char *why));

/* For such a function: ends the transaction, and gives the log's space back if it can. */
void database_abandon(Database *db);
/* Calls the function now and then while statements run. It returns 0. */
void database_on_progress(Database *db, int (*progress)(void *data), void *data);

/* The format, from `user_version`; 0 for a new file. If it is above `newest`, closing writes
 * nothing to the file. */
int database_version(Database *db, int newest);
/* A commit then survives the death of this process, and waits for no disk. */
void database_use_wal(Database *db);
/* Several statements, without parameters. */
void database_run(Database *db, const char *sql);

struct parameter {
	enum {
		END_OF_PARAMETERS,
		NUMBER_PARAMETER,
		TEXT_PARAMETER,
		BYTES_PARAMETER,
	} type;
	int64_t number;    /* or the length of the bytes */
	const void *bytes; /* null is SQL's NULL */
};

#define NUMBER(value) ((struct parameter){ NUMBER_PARAMETER, value })
/* Any bytes but NUL, which are copied. */
#define TEXT(value) ((struct parameter){ TEXT_PARAMETER, 0, value })
/* These are borrowed, until the rows are done with. */
#define BYTES(value, length) ((struct parameter){ BYTES_PARAMETER, length, value })

/* The SQL must be a literal, since its address is what finds the prepared statement again. So a
 * statement cannot run while rows of its own are being read. */
#define query(db, sql, ...) database_query(db, "" sql, (struct parameter[16]){ __VA_ARGS__ })
/* The first column of the first row; 0, or null, if there is none. Free the text. */
#define query_number(db, ...) database_number(db, query(db, __VA_ARGS__))
#define query_text(db, ...) database_text(db, query(db, __VA_ARGS__))
#define execute(db, ...) ((void)query_number(db, __VA_ARGS__))

typedef sqlite3_stmt Rows;
void rows_release(Rows *rows);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Rows, rows_release)

Rows *database_query(Database *db, const char *sql, const struct parameter *parameters);
/* These two take over the rows. */
int64_t database_number(Database *db, Rows *rows);
char *database_text(Database *db, Rows *rows);
bool next_row(Database *db, Rows *rows);
int64_t database_last_id(const Database *db);

#define column_number sqlite3_column_int64
#define column_text(rows, index) ((const char *)sqlite3_column_text(rows, index))
#define column_bytes sqlite3_column_blob
#define column_length(rows, index) ((size_t)sqlite3_column_bytes(rows, index))
