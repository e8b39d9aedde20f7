// Another library in the process, which calls POSIX's mq_send.

#include <errno.h>
#include <mqueue.h>
#include <stdbool.h>

#ifdef XAMQ_NO_MQ_SEND
#include <xamq.h>
#endif

// Only POSIX's mq_send returns -1 with EBADF for an invalid descriptor.
bool is_posix_mq_send_reachable(void) {
  return mq_send((mqd_t)-1, "x", 1, 0) == -1 && errno == EBADF;
}
