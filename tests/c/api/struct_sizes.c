// Programs that were compiled with an older or a newer header than the library's.

#include <sys/mman.h>
#include <unistd.h>

#include "harness.h"

// `mq_headers` as release 1.0.0 declares it.
typedef struct {
  size_t struct_size;
  int32_t body_kind, priority;
  bool persistent;
  int64_t time_to_live_ms, delay_ms;
  const char *correlation_id, *type, *reply_to;
  const mq_field *properties;
  size_t property_count;
  const mq_field *fields;
  size_t field_count;
  mq_stamp *stamp;
} older_headers;

typedef struct {
  mq_headers known;
  uint64_t added;
} newer_headers;

typedef struct {
  mq_consumer_options known;
  uint64_t added;
} newer_options;

// Returns `size` bytes of 0xff directly before an inaccessible page. The sanitizers do not see the
// library's reads and writes, but an access past the end of these bytes raises SIGSEGV.
static void *allocate_guarded(size_t size) {
  size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
  char *pages =
      mmap(NULL, 2 * page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(pages != MAP_FAILED && mprotect(pages + page_size, page_size, PROT_NONE) == 0);
  return memset(pages + page_size - size, 0xff, size);
}

static int32_t send_with_headers(const void *headers) {
  return mq_send(session, "q", "x", 1, headers, &error);
}

static void check_next_message(mq_consumer *consumer, int32_t priority, bool persistent) {
  const mq_headers *received = mq_message_headers(receive_message(consumer));
  CHECK_NUMBER(received->priority, priority);
  CHECK_NUMBER(received->persistent, persistent);
}

static void ignore_result(void *context, int32_t status, const mq_error *failure) {
  (void)context, (void)status, (void)failure;
}

TEST(init_functions_equal_init_macros) {
  const mq_headers expected_headers = MQ_HEADERS_INIT;
  const mq_consumer_options expected_options = MQ_CONSUMER_OPTIONS_INIT;
  mq_headers *headers = allocate_guarded(sizeof *headers);
  mq_consumer_options *options = allocate_guarded(sizeof *options);
  CHECK_OK(mq_headers_init(headers, sizeof *headers, &error));
  CHECK_OK(mq_consumer_options_init(options, sizeof *options, &error));
  // Padding follows `persistent` and `provisional`.
  CHECK(memcmp(headers, &expected_headers, offsetof(mq_headers, persistent) + 1) == 0);
  CHECK(memcmp(&headers->time_to_live_ms, &expected_headers.time_to_live_ms,
               sizeof *headers - offsetof(mq_headers, time_to_live_ms)) == 0);
  CHECK(memcmp(options, &expected_options, offsetof(mq_consumer_options, provisional) + 1) == 0);
  CHECK_OK(send_with_headers(headers));
  check_next_message(open_consumer(session, "q", options), 4, true);
}

TEST(send_rejects_zeroed_non_persistent_headers) {
  mq_headers headers = {.struct_size = sizeof headers, .body_kind = MQ_BODY_TEXT};
  CHECK_ERROR(send_with_headers(&headers), MQ_BAD_CALL, "mq_headers_init");
  CHECK_ERROR(mq_send_async(session, "q", "x", 1, &headers, ignore_result, NULL, &error),
              MQ_BAD_CALL, "mq_headers_init");
  newer_headers newer = {.known = {.struct_size = sizeof newer, .body_kind = MQ_BODY_TEXT}};
  CHECK_ERROR(send_with_headers(&newer), MQ_BAD_CALL, "mq_headers_init");
  CHECK_QUEUE("q", "");

  headers.persistent = true;
  CHECK_OK(send_with_headers(&headers));
  mq_headers initialized = MQ_HEADERS_INIT;
  initialized.priority = 0;
  initialized.persistent = false;
  CHECK_OK(send_with_headers(&initialized));
  mq_consumer *consumer = open_consumer(session, "q", NULL);
  check_next_message(consumer, 0, true);
  check_next_message(consumer, 0, false);
}

TEST(older_headers_are_read_and_written_within_their_size) {
  CHECK(sizeof(older_headers) < sizeof(mq_headers));
  mq_consumer *consumer = open_consumer(session, "q", NULL);
  older_headers *headers = allocate_guarded(sizeof *headers);
  CHECK_OK(mq_headers_init((mq_headers *)headers, sizeof *headers, &error));
  CHECK_NUMBER(headers->struct_size, sizeof *headers);
  CHECK_OK(send_with_headers(headers));
  check_next_message(consumer, 4, true);

  mq_stamp stamp;
  *headers = (older_headers){
      .struct_size = sizeof *headers, .body_kind = MQ_BODY_TEXT, .type = "old", .stamp = &stamp};
  CHECK_OK(send_with_headers(headers));
  mq_message *message = receive_message(consumer);
  CHECK_TEXT(mq_message_id(message), stamp.id);

  memcpy(headers, mq_message_headers(message), sizeof *headers);
  CHECK_TEXT(headers->type, "old");
  CHECK_OK(send_with_headers(headers));
  check_next_message(consumer, 0, false);
}

TEST(newer_structs_are_accepted_unless_unknown_member_is_set) {
  newer_headers *headers = allocate_guarded(sizeof *headers);
  newer_options *options = allocate_guarded(sizeof *options);
  CHECK_OK(mq_headers_init(&headers->known, sizeof *headers, &error));
  CHECK_OK(mq_consumer_options_init(&options->known, sizeof *options, &error));
  headers->known.priority = 7;
  options->known.selector = "JMSPriority = 7";
  send_text(session, "q", "unselected");
  CHECK_OK(send_with_headers(headers));
  mq_consumer *consumer = open_consumer(session, "q", &options->known);
  CHECK_RECEIVES(consumer, "x");

  headers->added = options->added = UINT64_C(1) << 63;
  CHECK_NUMBER(send_with_headers(headers), MQ_BAD_CALL);
  CHECK_NUMBER(mq_error_cause(error), MQ_CAUSE_UNSUPPORTED);
  CHECK_ERROR(MQ_BAD_CALL, MQ_BAD_CALL, "`mq_headers` sets a member");
  CHECK_ERROR(mq_consumer_open(session, "q", &options->known, &consumer, &error), MQ_BAD_CALL,
              "`mq_consumer_options` sets a member");
  CHECK_QUEUE("q", "unselected");
}

TEST(invalid_struct_sizes_are_rejected) {
  const size_t sizes[] = {0, sizeof(void *), sizeof(mq_headers) - 1, 1 << 20, SIZE_MAX};
  mq_headers *headers = allocate_guarded(sizeof *headers);
  mq_consumer_options *options = allocate_guarded(sizeof *options);
  mq_consumer *consumer;
  for (size_t index = 0; index < ARRAY_LENGTH(sizes); index++) {
    headers->struct_size = options->struct_size = sizes[index];
    CHECK_ERROR(mq_headers_init(headers, sizes[index], &error), MQ_BAD_CALL, "struct_size");
    CHECK_ERROR(mq_consumer_options_init(options, sizes[index], &error), MQ_BAD_CALL,
                "struct_size");
    CHECK_ERROR(send_with_headers(headers), MQ_BAD_CALL, "struct_size");
    CHECK_ERROR(mq_consumer_open(session, "q", options, &consumer, &error), MQ_BAD_CALL,
                "struct_size");
  }
  CHECK_ERROR(mq_headers_init(NULL, sizeof *headers, &error), MQ_BAD_CALL, "NULL");
  CHECK_ERROR(mq_consumer_options_init(NULL, sizeof *options, &error), MQ_BAD_CALL, "NULL");
}

// The expected values are from release 1.0.0. For a struct that may grow, the test checks the
// offset of that release's last member instead of the size.
TEST(struct_layouts_are_compatible_with_release_1_0) {
  if (sizeof(void *) != 8) SKIP("the offsets are those of 64-bit targets");
  CHECK_NUMBER(sizeof(mq_field), 48);
  CHECK_NUMBER(sizeof(mq_stamp), 64);
  CHECK_NUMBER(sizeof(mq_xid), 152);
  CHECK_NUMBER(sizeof(mq_xids), 16);
  CHECK_NUMBER(sizeof(mq_tally), 16);
  CHECK_NUMBER(sizeof(mq_branches), 16);
  CHECK_NUMBER(offsetof(mq_headers, stamp), 96);
  CHECK_NUMBER(offsetof(mq_consumer_options, provisional), 27);
  CHECK_NUMBER(offsetof(mq_statistics, memory_bytes), 48);
  CHECK_NUMBER(offsetof(mq_destination_statistics, no_local), 113);
  CHECK_NUMBER(offsetof(mq_branch, receive_count), 192);
}
