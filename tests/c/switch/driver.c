// A minimal transaction manager. It loads the library by path and the switch by symbol name, and
// declares X/Open's types itself.
// Usage: driver LIBRARY DIRECTORY

#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../check.h"

typedef struct {
  long format_id, gtrid_length, bqual_length;
  char data[128];
} XID;

struct xa_switch_t {
  char name[32];
  long flags, version;
  int (*open)(const char *, int, long);
  int (*close)(const char *, int, long);
  int (*start)(XID *, int, long);
  int (*end)(XID *, int, long);
  int (*rollback)(XID *, int, long);
  int (*prepare)(XID *, int, long);
  int (*commit)(XID *, int, long);
  int (*recover)(XID *, long, int, long);
  int (*forget)(XID *, int, long);
  int (*complete)(int *, int *, int, long);
};

#define TMNOMIGRATE 2L
#define TMENDRSCAN 0x00800000L
#define TMSTARTRSCAN 0x01000000L
#define TMSUSPEND 0x02000000L
#define TMSUCCESS 0x04000000L
#define TMNOWAIT 0x10000000L
#define TMFAIL 0x20000000L
#define TMONEPHASE 0x40000000L
#define TMASYNC 0x80000000L
enum { XA_OK = 0, XA_RBROLLBACK = 100, XAER_ASYNC = -2, XAER_RMERR = -3, XAER_NOTA = -4 };
enum { XAER_INVAL = -5, XAER_PROTO = -6, XAER_RMFAIL = -7 };
enum { RMID = 3, BRANCH_COUNT = 5, LOG_WARNING = 2 };

static const char *library_path, *url;
static struct xa_switch_t *xa;
static int32_t (*switch_session)(int, void **, void *);
static int32_t (*switch_connection)(int, void **, void *);
static int32_t (*send_message)(void *, const char *, const void *, size_t, const void *, void *);
static int32_t (*purge_destination)(void *, const char *, uint64_t *, void *);
static int32_t (*set_log_callback)(int32_t, void (*)(void *, int32_t, const char *), void *,
                                   void *);

static void load_symbol(void *pointer, const char *name) {
  void *library = dlopen(library_path, RTLD_NOW);
  void *symbol = library ? dlsym(library, name) : NULL;
  if (!symbol) FAIL("%s", dlerror());
  memcpy(pointer, &symbol, sizeof symbol);
}

// Returns the Xid of branch `number`. The unused bytes of `data` differ on each call, as they do in
// a real transaction manager.
static XID *get_xid(int number) {
  static __thread XID xid;
  static __thread char fill_byte;
  xid = (XID){.format_id = 9, .gtrid_length = 1, .bqual_length = 0};
  memset(xid.data, ++fill_byte, sizeof xid.data);
  xid.data[0] = (char)number;
  return &xid;
}

static void send_in_branch(int number) {
  void *session;
  CHECK_NUMBER(xa->start(get_xid(number), RMID, TMNOWAIT), XA_OK);
  CHECK_NUMBER(switch_session(RMID, &session, NULL), 0);
  CHECK_NUMBER(send_message(session, "q", "x", 1, NULL, NULL), 0);
  CHECK_NUMBER(xa->end(get_xid(number), RMID, TMSUCCESS), XA_OK);
}

static uint64_t purge_committed_messages(void) {
  void *connection;
  uint64_t count;
  CHECK_NUMBER(switch_connection(RMID, &connection, NULL), 0);
  CHECK_NUMBER(purge_destination(connection, "q", &count, NULL), 0);
  return count;
}

// Runs in the second process: prepares every branch, then commits the even-numbered branches and
// rolls back the others between the calls of a recovery scan.
static void complete_branches(void) {
  for (int number = 0; number < BRANCH_COUNT; number++)
    CHECK_NUMBER(xa->prepare(get_xid(number), RMID, 0), XA_OK);
  XID batch[2];
  int recovered_count = 0, count;
  for (long flags = TMSTARTRSCAN; (count = xa->recover(batch, 2, RMID, flags)) > 0; flags = 0) {
    for (XID *xid = batch; xid < batch + count; xid++, recovered_count++)
      CHECK_NUMBER((xid->data[0] % 2 ? xa->rollback : xa->commit)(xid, RMID, 0), XA_OK);
  }
  CHECK(count == 0 && recovered_count == BRANCH_COUNT);
  CHECK_NUMBER(xa->recover(NULL, 0, RMID, TMENDRSCAN), 0);
}

static void test_second_process_completes_ended_branches(const char *program) {
  for (int number = 0; number < BRANCH_COUNT; number++) send_in_branch(number);
  pid_t child = fork();
  if (child == 0) {
    execl(program, program, library_path, url, "second", (char *)NULL);
    FAIL("cannot run %s", program);
  }
  int status;
  CHECK(waitpid(child, &status, 0) == child && status == 0);
  CHECK_NUMBER(purge_committed_messages(), 3);
  CHECK_NUMBER(xa->recover(get_xid(0), 1, RMID, TMSTARTRSCAN | TMENDRSCAN), 0);
}

static void *run_branch_in_new_thread(void *unused) {
  CHECK_NUMBER(xa->start(get_xid(1), RMID, 0), XAER_RMFAIL);
  CHECK_NUMBER(xa->open(url, RMID, 0), XA_OK);
  send_in_branch(1);
  CHECK_NUMBER(xa->close("", RMID, 0), XA_OK);
  return unused;
}

static void test_open_and_close_are_per_thread(void) {
  pthread_t thread;
  CHECK_NUMBER(xa->start(get_xid(0), RMID, 0), XA_OK);
  CHECK(pthread_create(&thread, NULL, run_branch_in_new_thread, NULL) == 0);
  pthread_join(thread, NULL);
  CHECK_NUMBER(xa->commit(get_xid(1), RMID, TMONEPHASE), XA_OK);
  CHECK_NUMBER(purge_committed_messages(), 1);

  CHECK_NUMBER(xa->open(url, RMID, 0), XA_OK);
  CHECK_NUMBER(xa->close("", RMID, 0), XAER_PROTO);
  CHECK_NUMBER(xa->end(get_xid(0), RMID, TMFAIL | TMSUSPEND), XA_OK);
  CHECK_NUMBER(xa->prepare(get_xid(0), RMID, 0), XA_RBROLLBACK);
}

static void test_invalid_calls_return_errors(void) {
  void *session;
  CHECK_NUMBER(xa->start(get_xid(0), RMID, TMSUCCESS), XAER_INVAL);
  CHECK_NUMBER(xa->start(get_xid(0), RMID, TMASYNC), XAER_ASYNC);
  CHECK_NUMBER(xa->start(NULL, RMID, 0), XAER_INVAL);
  CHECK_NUMBER(xa->prepare(get_xid(0), RMID, TMONEPHASE), XAER_INVAL);
  CHECK_NUMBER(xa->forget(get_xid(0), RMID, 0), XAER_NOTA);
  CHECK_NUMBER(xa->recover(get_xid(0), 1, RMID, 0), XAER_INVAL);
  CHECK_NUMBER(xa->recover(get_xid(0), -1, RMID, TMSTARTRSCAN), XAER_INVAL);
  CHECK_NUMBER(xa->recover(NULL, 1, RMID, TMSTARTRSCAN), XAER_INVAL);
  CHECK_NUMBER(xa->complete(NULL, NULL, RMID, 0), XAER_PROTO);
  CHECK_NUMBER(xa->open(library_path, RMID + 1, 0), XAER_RMERR);
  CHECK_NUMBER(xa->close("", RMID + 1, 0), XA_OK);
  CHECK_NUMBER(switch_session(RMID, &session, NULL), 0);
  CHECK(send_message(session, "q", "outside a branch", 16, NULL, NULL) < 0);
}

static void store_log_line(void *last_line, int32_t level, const char *line) {
  snprintf(last_line, 200, "%d %s", level, line);
}

static void test_log_callback_receives_errors_until_removed(void) {
  char last_line[200] = "";
  CHECK(set_log_callback(9, store_log_line, last_line, NULL) < 0);
  CHECK_NUMBER(set_log_callback(LOG_WARNING, store_log_line, last_line, NULL), 0);
  CHECK_NUMBER(xa->open("mem:x?colour=red", RMID + 1, 0), XAER_INVAL);
  CHECK_NUMBER(set_log_callback(0, NULL, NULL, NULL), 0);
  CHECK_NUMBER(xa->open(NULL, RMID + 1, 0), XAER_INVAL);
  CHECK(strstr(last_line, "2 xa_open failed") == last_line && strstr(last_line, "colour"));
}

int main(int argument_count, char **arguments) {
  CHECK(argument_count >= 3);
  library_path = arguments[1];
  url = arguments[2];
  load_symbol(&xa, "mq_xa_switch");
  load_symbol(&switch_session, "mq_switch_session");
  load_symbol(&switch_connection, "mq_switch_connection");
  load_symbol(&send_message, "mq_session_send");
  load_symbol(&purge_destination, "mq_destination_purge");
  load_symbol(&set_log_callback, "mq_set_log_callback");
  CHECK(strcmp(xa->name, "xamq") == 0 && xa->flags == TMNOMIGRATE && xa->version == 0);

  CHECK_NUMBER(xa->open(url, RMID, 0), XA_OK);
  if (argument_count > 3) {
    complete_branches();
  } else {
    test_open_and_close_are_per_thread();
    test_invalid_calls_return_errors();
    test_log_callback_receives_errors_until_removed();
    test_second_process_completes_ended_branches(arguments[0]);
  }
  CHECK_NUMBER(xa->close("", RMID, 0), XA_OK);
  return 0;
}
