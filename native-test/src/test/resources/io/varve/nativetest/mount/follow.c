/*
 * follow SHAPE WRITTEN READ RECORD_BYTES MILLIS: appends records to a new file under one name, while threads follow it under
 * another. The followers begin first, so they start with cached pages. Every byte depends on its offset and none is zero.
 * It prints the number of records and of reads, or what went wrong.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { FOLLOWERS = 3, BUFFER_BYTES = 1 << 18, OVERLAP_BYTES = 50, HEAD_START_MILLIS = 40, RECORDS_BETWEEN_CUTS = 3 };

static const char *shape, *path;
static int shared_fd;
static const unsigned char *mapping;
/* What the last fsync has covered. No read that starts later may end before it. */
static atomic_long synced;
static atomic_long reads, refusals;
static atomic_bool over;

#define IS(name) (strcmp(shape, name) == 0)
#define FAIL(...) (printf(__VA_ARGS__), puts(""), fflush(stdout), _exit(1))
#define MUST(call) ({ long result = (call); if (result < 0) FAIL("%s: %m", #call); result; })

static unsigned char byte_at(long offset) { return 1 + offset % 251; }

static long millis(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void check(const unsigned char *bytes, long offset, long length, long promised) {
    for (long i = 0; i < length; i++) {
        unsigned char seen = bytes[i];
        if (seen != byte_at(offset + i)) FAIL("byte %ld is %d, in a read of %ld from %ld", offset + i, seen, length, offset);
    }
    if (length < BUFFER_BYTES && offset + length < promised) FAIL("a read ended at %ld, not %ld", offset + length, promised);
    reads++;
}

static long near_end(long size) { return size > OVERLAP_BYTES ? size - OVERLAP_BYTES : 0; }

static void read_on(unsigned char *buffer) {
    long promised = synced, offset = MUST(lseek(shared_fd, 0, SEEK_CUR));
    check(buffer, offset, MUST(read(shared_fd, buffer, BUFFER_BYTES)), promised);
}

static void read_end(unsigned char *buffer) {
    long promised = synced, offset = near_end(promised);
    check(buffer, offset, MUST(pread(shared_fd, buffer, BUFFER_BYTES, offset)), promised);
}

/* The parts of a write that is under way may not be synced, but what the size covers must be there. */
static void read_before_size(unsigned char *buffer) {
    struct stat st;
    MUST(fstat(shared_fd, &st));
    for (long offset = st.st_size - 1; offset >= synced; offset -= BUFFER_BYTES)
        check(buffer, offset, MUST(pread(shared_fd, buffer, 1, offset)), offset + 1);
    read_end(buffer);
}

static void reopen(unsigned char *buffer) {
    long promised = synced, offset = near_end(promised);
    int fd = MUST(open(path, O_RDONLY));
    check(buffer, offset, MUST(pread(fd, buffer, BUFFER_BYTES, offset)), promised);
    close(fd);
}

static void touch_end(unsigned char *buffer) {
    long promised = synced;
    struct stat st;
    MUST(fstat(shared_fd, &st));
    long offset = near_end(st.st_size);
    memcpy(buffer, mapping + offset, st.st_size - offset);
    check(buffer, offset, st.st_size - offset, promised);
}

/* A read that meets a truncation may fail. */
static void read_all(unsigned char *buffer) {
    long length = pread(shared_fd, buffer, BUFFER_BYTES, 0);
    if (length < 0 && errno == EIO) refusals++;
    else check(buffer, 0, MUST(length), 0);
}

static void only_stat(unsigned char *buffer) {
    MUST(stat(path, (struct stat *)buffer));
}

static void *repeat(void *step) {
    unsigned char *buffer = malloc(BUFFER_BYTES);
    while (!over) ((void (*)(unsigned char *))step)(buffer);
    return NULL;
}

static void on_bus_error(int signal) { FAIL("signal %d in a mapping, below the size that fstat gave", signal); }

static void append(int fd, long offset, long length) {
    unsigned char *record = malloc(length);
    for (long i = 0; i < length; i++) record[i] = byte_at(offset + i);
    if (MUST(write(fd, record, length)) != length) FAIL("a short write");
    free(record);
    MUST(fsync(fd));
    synced = offset + length;
}

int main(int count, char **arguments) {
    if (count != 6) FAIL("usage: follow SHAPE WRITTEN READ RECORD_BYTES MILLIS");
    shape = arguments[1];
    path = arguments[3];
    long record_bytes = atol(arguments[4]), records = 0;
    void (*step)(unsigned char *) = IS("reader") ? read_on : IS("threads") ? read_end : IS("direct") ? read_before_size
        : IS("reopen") ? reopen : IS("mapping") ? touch_end : IS("truncated") ? read_all : NULL;
    if (step == NULL) FAIL("there is no shape named %s", shape);

    int writer = MUST(open(arguments[2], O_WRONLY | O_CREAT | O_EXCL | (IS("direct") ? O_DIRECT : O_APPEND), 0644));
    append(writer, 0, 1);
    shared_fd = MUST(open(path, O_RDONLY));
    if (IS("mapping")) mapping = (void *)MUST((long)mmap(NULL, 1L << 32, PROT_READ, MAP_SHARED, shared_fd, 0));
    signal(SIGBUS, on_bus_error);

    pthread_t threads[FOLLOWERS + 1];
    int followers = IS("reader") ? 1 : FOLLOWERS;
    for (int i = 0; i <= followers; i++) pthread_create(&threads[i], NULL, repeat, i < followers ? step : only_stat);
    usleep(HEAD_START_MILLIS * 1000);
    for (long end = millis() + atol(arguments[5]); millis() < end || records <= RECORDS_BETWEEN_CUTS; records++) {
        if (IS("truncated") && records > 0 && records % RECORDS_BETWEEN_CUTS == 0) {
            MUST(ftruncate(writer, 0));
            synced = 0;
        }
        append(writer, synced, record_bytes);
    }
    over = 1;
    for (int i = 0; i <= followers; i++) pthread_join(threads[i], NULL);
    printf("%ld records, %ld reads, %ld refused\n", records, reads, refusals);
    return 0;
}
