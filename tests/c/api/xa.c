#include "harness.h"

TEST(xid_has_x_open_layout_and_round_trips_as_text) {
  mq_xid xid, parsed;
  char *text;
  CHECK_OK(mq_xid_init(&xid, 1, "\x01\xff", 2, "\x02", 1, &error));
  CHECK_NUMBER(sizeof xid, 3 * sizeof(long) + 128);
  CHECK(xid.gtrid_length == 2 && xid.bqual_length == 1 && memcmp(xid.data, "\x01\xff\x02", 3) == 0);
  CHECK_OK(mq_xid_text(&xid, &text, &error));
  CHECK_TEXT(text, "1:01ff:02");
  CHECK_OK(mq_xid_parse(&parsed, text, &error));
  CHECK(memcmp(&parsed, &xid, sizeof xid) == 0);
  mq_string_free(text);
}

static void prepare_two_branches(void) {
  prepare_send("q", "kept");
  prepare_send("q", "dropped");
}

TEST(prepared_branches_are_recovered_after_crash) {
  run_and_crash(prepare_two_branches);
  CHECK_QUEUE("q", "");
  mq_xids *in_doubt;
  mq_xid kept = create_xid("kept");
  CHECK_OK(mq_xa_recover(connection, &in_doubt, &error));
  CHECK_NUMBER(in_doubt->count, 2);
  for (const mq_xid *xid = in_doubt->items; xid < in_doubt->items + 2; xid++) {
    if (memcmp(xid, &kept, sizeof kept) == 0) {
      CHECK_OK(mq_xa_commit(connection, xid, MQ_TMNOFLAGS, &error));
    } else {
      CHECK_OK(mq_xa_rollback(connection, xid, &error));
    }
  }
  mq_xids_free(in_doubt);
  CHECK_QUEUE("q", "kept");
}

TEST(branch_supports_suspend_join_resume_and_one_phase_commit) {
  mq_session *other = open_session(MQ_XA_ONLY);
  mq_xid xid = create_xid("x"), active;
  CHECK_OK(mq_xa_start(session, &xid, MQ_TMSUCCESS, &error));
  CHECK(mq_session_in_branch(session, &active) && memcmp(&active, &xid, sizeof xid) == 0);
  CHECK_OK(mq_xa_end(session, &xid, MQ_TMSUSPEND, &error));
  CHECK(!mq_session_in_branch(session, NULL));
  CHECK_OK(mq_xa_start(other, &xid, MQ_TMJOIN, &error));
  send_text(other, "q", "a");
  CHECK_OK(mq_xa_end(other, &xid, MQ_TMSUCCESS, &error));
  CHECK_OK(mq_xa_start(session, &xid, MQ_TMRESUME, &error));
  send_text(session, "q", "b");
  CHECK_OK(mq_xa_end(session, &xid, MQ_TMSUCCESS, &error));
  CHECK_OK(mq_xa_commit(connection, &xid, MQ_TMONEPHASE, &error));
  CHECK_QUEUE("q", "a b");
}

TEST(xa_calls_return_x_open_codes) {
  mq_xid xid = create_xid("x");
  CHECK_ERROR(mq_xa_prepare(connection, &xid, &error), -4, "7:78:62");
  CHECK_OK(mq_xa_start(session, &xid, MQ_TMNOFLAGS, &error));
  CHECK_ERROR(mq_xa_start(open_session(MQ_XA_ONLY), &xid, MQ_TMNOFLAGS, &error), -8, "7:78:62");
  CHECK_ERROR(mq_xa_prepare(connection, &xid, &error), -6, "7:78:62");
  CHECK_OK(mq_xa_end(session, &xid, MQ_TMSUCCESS, &error));
  CHECK(mq_xa_prepare(connection, &xid, &error) == 3 && !error);

  CHECK_OK(mq_xa_start(session, &xid, MQ_TMNOFLAGS, &error));
  CHECK_OK(mq_xa_end(session, &xid, MQ_TMFAIL, &error));
  CHECK_ERROR(mq_xa_prepare(connection, &xid, &error), 100, "7:78:62");
  CHECK_OK(mq_session_begin(session, &error));
  CHECK_ERROR(mq_xa_start(session, &xid, MQ_TMNOFLAGS, &error), -9, "local transaction");
  mq_connection_close(connection);
  CHECK_ERROR(mq_xa_commit(connection, &xid, MQ_TMNOFLAGS, &error), -7, "closed");
}

TEST(branch_timeout_causes_rollback) {
  mq_xid xid = create_xid("x");
  CHECK_OK(mq_session_set_xa_timeout(session, 1, &error));
  CHECK_NUMBER(mq_session_xa_timeout_ms(session), 1);
  CHECK_OK(mq_xa_start(session, &xid, MQ_TMNOFLAGS, &error));
  int32_t status;
  while ((status = mq_send(session, "q", "a", 1, NULL, NULL)) == MQ_OK) is_readable(-1, 5);
  CHECK_NUMBER(status, MQ_ROLLED_BACK);
  CHECK_NUMBER(mq_xa_end(session, &xid, MQ_TMSUCCESS, NULL), MQ_XA_RBTIMEOUT);
  CHECK_OK(mq_session_set_xa_timeout(session, 0, &error));
  CHECK_NUMBER(mq_session_xa_timeout_ms(session), 300000);
}

static bool is_same_resource_manager(const char *other_url) {
  mq_connection *other;
  char *own_name, *other_name;
  CHECK_OK(mq_connect(other_url, &other, &error));
  CHECK_OK(mq_connection_resource_manager(connection, &own_name, &error));
  CHECK_OK(mq_connection_resource_manager(other, &other_name, &error));
  bool same = strcmp(own_name, other_name) == 0;
  mq_string_free(own_name);
  mq_string_free(other_name);
  mq_connection_free(other);
  return same;
}

TEST(connections_to_same_store_have_same_resource_manager) {
  CHECK(is_same_resource_manager(url));
  CHECK(!is_same_resource_manager("mem:other"));
}
