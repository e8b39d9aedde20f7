#include <stdio.h>
#include <xamq.h>

int main(void) {
  mq_connection *connection = NULL;
  mq_session *session = NULL;
  mq_error *error;
  int failed = mq_connect("./data", &connection, &error) ||
               mq_session_open(connection, MQ_TRANSACTED, &session, &error) ||
               mq_send(session, "orders", "two coffees", 11, NULL, &error) ||
               mq_commit(session, &error);
  puts(failed ? mq_error_message(error) : "The order is on disk.");
  mq_error_free(error), mq_session_free(session), mq_connection_free(connection);
  return failed;
}
