/* Executes the harness's commands, one per line. benches/harness/driver.py defines the protocol. */
#include "driver.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { WORDS_MAX = 32, THREADS_MAX = 256, SAMPLES_MAX = 1 << 18, FILL_BATCH = 100 };

static char *words[WORDS_MAX];
static int word_count;

static struct workload workload;
static struct loop {
    pthread_t thread;
    struct worker *worker;
    long steps;
} loops[THREADS_MAX];
static long loop_count;

static long deadline_ns, steps_max;
static long samples_ns[SAMPLES_MAX]; /* the step durations of the first thread */

void exit_with_failure(const char *context, const char *reason) {
    printf("failed\t%s: %s\n", context, reason);
    exit(1);
}

void *allocate_zeroed(size_t size_bytes) {
    void *memory = aligned_alloc(4096, size_bytes);
    if (!memory) exit_with_failure("aligned_alloc", strerror(errno));
    return memset(memory, 0, size_bytes);
}

const char *get_text_setting(const char *name, const char *fallback) {
    size_t length = strlen(name);
    for (int i = 1; i < word_count; i++) {
        if (strncmp(words[i], name, length) == 0 && words[i][length] == '=') {
            return words[i] + length + 1;
        }
    }
    return fallback;
}

long get_number_setting(const char *name, long fallback) {
    const char *text = get_text_setting(name, NULL);
    return text ? atol(text) : fallback;
}

static long get_monotonic_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

static void release_workload(void) {
    while (loop_count > 0) worker_close(loops[--loop_count].worker);
    free((void *)workload.body);
    free((void *)workload.queue);
    workload = (struct workload){0};
}

static void fill_queue(long depth) {
    struct workload filling = workload;
    filling.kind = SEND;
    filling.batch = FILL_BATCH;
    struct worker *worker = worker_open(&filling);
    for (long sent = 0; sent < depth; sent += FILL_BATCH) worker_step(worker);
    worker_close(worker);
}

static enum kind parse_workload_kind(const char *name) {
    static const char *const names[] = {"send", "xa", "move", "drain", "burst", "transient"};
    for (enum kind kind = SEND; kind <= TRANSIENT; kind++) {
        if (!strcmp(name, names[kind])) return kind;
    }
    exit_with_failure("unknown workload", name);
}

static void prepare_workload(void) {
    release_workload();
    size_t size_bytes = (size_t)get_number_setting("size", 1024);
    unsigned char *body = allocate_zeroed(size_bytes);
    for (size_t i = 0; i < size_bytes; i++) body[i] = (unsigned char)random();
    workload = (struct workload){
        .kind = parse_workload_kind(get_text_setting("workload", "")),
        .batch = get_number_setting("batch", 1),
        .queue = strdup(get_text_setting("queue", "bench")),
        .body = body,
        .size_bytes = size_bytes,
    };
    long depth = get_number_setting("depth", 0), threads = get_number_setting("threads", 1);
    if (threads > THREADS_MAX) {
        exit_with_failure("threads must be <= 256", get_text_setting("threads", ""));
    }
    if (depth > 0) fill_queue(depth);
    while (loop_count < threads) loops[loop_count++].worker = worker_open(&workload);
}

static void *repeat_steps(void *argument) {
    struct loop *loop = argument;
    long steps = 0, before_ns = get_monotonic_ns();
    do {
        worker_step(loop->worker);
        long after_ns = get_monotonic_ns();
        if (loop == loops && steps < SAMPLES_MAX) samples_ns[steps] = after_ns - before_ns;
        before_ns = after_ns;
    } while (++steps < steps_max && before_ns < deadline_ns);
    loop->steps = steps;
    return NULL;
}

static int compare_longs(const void *left, const void *right) {
    long a = *(const long *)left, b = *(const long *)right;
    return (a > b) - (a < b);
}

static void run_round(void) {
    long start_ns = get_monotonic_ns(), steps = 0;
    deadline_ns = start_ns + get_number_setting("ms", INT_MAX) * 1000000L;
    steps_max = get_number_setting("steps", LONG_MAX);
    for (long i = 0; i < loop_count; i++) {
        int error = pthread_create(&loops[i].thread, NULL, repeat_steps, &loops[i]);
        if (error) exit_with_failure("start a thread", strerror(error));
    }
    for (long i = 0; i < loop_count; i++) {
        pthread_join(loops[i].thread, NULL);
        steps += loops[i].steps;
    }
    double seconds = (double)(get_monotonic_ns() - start_ns) / 1e9;
    long count = loops[0].steps < SAMPLES_MAX ? loops[0].steps : SAMPLES_MAX;
    qsort(samples_ns, (size_t)count, sizeof *samples_ns, compare_longs);
    printf("ok\tmessages=%ld\tseconds=%.9f\tp99_us=%.3f\n", steps * workload.batch, seconds,
           (double)samples_ns[count * 99 / 100] / 1e3);
}

int main(void) {
    bool is_open = false;
    char line[8192];
    setvbuf(stdout, NULL, _IOLBF, 0);
    puts("ok");
    while (fgets(line, sizeof line, stdin)) {
        word_count = 0;
        for (char *word = strtok(line, "\t\n"); word; word = strtok(NULL, "\t\n")) {
            if (word_count == WORDS_MAX) {
                exit_with_failure(words[0], "a command must have at most 32 words");
            }
            words[word_count++] = word;
        }
        const char *command = word_count ? words[0] : "";
        if (!strcmp(command, "open")) {
            is_open = store_open(get_text_setting("address", ""));
            puts(is_open ? "ok" : "unsupported\tthe file system rejects direct_block_bytes");
        } else if (!strcmp(command, "prepare")) {
            prepare_workload();
            puts("ok");
        } else if (!strcmp(command, "run")) {
            run_round();
        } else if (!strcmp(command, "close")) {
            release_workload();
            if (is_open) store_close();
            is_open = false;
            puts("ok");
        } else {
            exit_with_failure("unknown command", command);
        }
    }
    return 0;
}
