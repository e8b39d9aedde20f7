/* SQLite as a queue: one table in rowid order, one connection, prepared statements. */
#include "driver.h"

#include <sqlite3.h>
#include <stdlib.h>

static sqlite3 *database;

struct worker {
    const struct workload *workload;
    sqlite3_stmt *begin, *insert, *oldest, *remove, *commit;
};

static void check_status(int expected, int status) {
    if (status != expected) exit_with_failure("SQLite", sqlite3_errmsg(database));
}

static sqlite3_stmt *prepare_statement(const char *sql) {
    sqlite3_stmt *statement;
    check_status(SQLITE_OK, sqlite3_prepare_v2(database, sql, -1, &statement, NULL));
    return statement;
}

static void execute_statement(sqlite3_stmt *statement) {
    check_status(SQLITE_DONE, sqlite3_step(statement));
    sqlite3_reset(statement);
}

bool store_open(const char *address) {
    char *path = sqlite3_mprintf("%s/queue.db", address);
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
    check_status(SQLITE_OK, sqlite3_open_v2(path, &database, flags, NULL));
    char *setup = sqlite3_mprintf(
        "PRAGMA page_size=%ld; PRAGMA locking_mode=EXCLUSIVE; PRAGMA journal_mode=WAL;"
        "PRAGMA synchronous=FULL; PRAGMA secure_delete=OFF; PRAGMA cache_size=-65536;"
        "PRAGMA wal_autocheckpoint=%ld;"
        "CREATE TABLE queue(id INTEGER PRIMARY KEY, n INTEGER, body BLOB);",
        get_number_setting("page_bytes", 4096), get_number_setting("checkpoint_pages", 1000));
    check_status(SQLITE_OK, sqlite3_exec(database, setup, NULL, NULL, NULL));
    sqlite3_free(setup);
    sqlite3_free(path);
    return true;
}

void store_close(void) { check_status(SQLITE_OK, sqlite3_close(database)); }

struct worker *worker_open(const struct workload *workload) {
    if (workload->kind != SEND && workload->kind != MOVE) {
        exit_with_failure("SQLite", "workload must be send or move");
    }
    struct worker *worker = allocate_zeroed(sizeof *worker);
    *worker = (struct worker){
        .workload = workload,
        .begin = prepare_statement("BEGIN IMMEDIATE"),
        .insert = prepare_statement("INSERT INTO queue(n, body) VALUES (?, ?)"),
        .oldest = prepare_statement("SELECT id, n, body FROM queue ORDER BY id"),
        .remove = prepare_statement("DELETE FROM queue WHERE id <= ?"),
        .commit = prepare_statement("COMMIT"),
    };
    return worker;
}

/* Receives one batch with a single scan and a single range delete. */
static void receive_messages(struct worker *worker) {
    for (long i = 0; i < worker->workload->batch; i++) {
        check_status(SQLITE_ROW, sqlite3_step(worker->oldest));
        sqlite3_column_blob(worker->oldest, 2);
        if ((size_t)sqlite3_column_bytes(worker->oldest, 2) != worker->workload->size_bytes) {
            exit_with_failure("SQLite", "received body length differs from the size setting");
        }
    }
    sqlite3_bind_int64(worker->remove, 1, sqlite3_column_int64(worker->oldest, 0));
    sqlite3_reset(worker->oldest);
    execute_statement(worker->remove);
}

void worker_step(struct worker *worker) {
    const struct workload *workload = worker->workload;
    execute_statement(worker->begin);
    if (workload->kind == MOVE) receive_messages(worker);
    for (long i = 0; i < workload->batch; i++) {
        sqlite3_bind_int64(worker->insert, 1, i);
        sqlite3_bind_blob64(worker->insert, 2, workload->body, workload->size_bytes, SQLITE_STATIC);
        execute_statement(worker->insert);
    }
    execute_statement(worker->commit);
}

void worker_close(struct worker *worker) {
    sqlite3_finalize(worker->begin);
    sqlite3_finalize(worker->insert);
    sqlite3_finalize(worker->oldest);
    sqlite3_finalize(worker->remove);
    sqlite3_finalize(worker->commit);
    free(worker);
}
