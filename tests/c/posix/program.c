// Calls xamq's mq_send while posix_caller.c calls POSIX's. Compiles as C99 and as C++.

#include <dlfcn.h>
#include <xamq.h>

#include "../check.h"

#ifdef __cplusplus
extern "C"
#endif
bool is_posix_mq_send_reachable(void);

int main(void) {
  mq_connection *connection;
  mq_session *session;
  mq_consumer *consumer;
  mq_headers headers = MQ_HEADERS_INIT;
  mq_consumer_options options = MQ_CONSUMER_OPTIONS_INIT;
  uint64_t count;
  CHECK_TEXT(mq_version(), VERSION);
  CHECK_NUMBER(mq_connect("mem:posix", &connection, NULL), MQ_OK);
  CHECK_NUMBER(mq_session_open(connection, MQ_AUTO_ACKNOWLEDGE, &session, NULL), MQ_OK);
  CHECK_NUMBER(mq_consumer_open(session, "q", &options, &consumer, NULL), MQ_OK);
  CHECK_NUMBER(mq_send(session, "q", "x", 1, &headers, NULL), MQ_OK);
  CHECK_NUMBER(mq_destination_purge(connection, "q", &count, NULL), MQ_OK);
  CHECK_NUMBER(count, 1);
  CHECK(is_posix_mq_send_reachable());
#ifdef LIBRARY
  // Resolves the symbol without the header, as a foreign function interface does.
  void *library = dlopen(LIBRARY, RTLD_NOW);
  CHECK(library && dlsym(library, "mq_send") == dlsym(library, "mq_session_send"));
#endif
  mq_consumer_free(consumer);
  mq_session_free(session);
  mq_connection_free(connection);
  return 0;
}
