// Assertions that print their source location and exit the process when they fail.

#ifndef CHECK_H
#define CHECK_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define STRINGIFY(token) #token
#define STRINGIFY_VALUE(macro) STRINGIFY(macro)
#define SOURCE_LOCATION __FILE__ ":" STRINGIFY_VALUE(__LINE__)

#define FAIL(...) (fprintf(stderr, __VA_ARGS__), fputc('\n', stderr), _Exit(1))
#define CHECK(condition) \
  ((condition) ? (void)0 : FAIL("%s: assertion failed: %s", SOURCE_LOCATION, #condition))
#define CHECK_NUMBER(actual, expected) \
  check_number((long long)(actual), (long long)(expected), SOURCE_LOCATION)
#define CHECK_TEXT(actual, expected) check_text(actual, expected, SOURCE_LOCATION)

static inline void check_number(long long actual, long long expected, const char *location) {
  if (actual != expected) FAIL("%s: got %lld, expected %lld", location, actual, expected);
}

static inline void check_text(const char *actual, const char *expected, const char *location) {
  if (!actual || strcmp(actual, expected) != 0)
    FAIL("%s: got \"%s\", expected \"%s\"", location, actual ? actual : "(NULL)", expected);
}

#endif
