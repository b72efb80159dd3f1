/*
 * follow SHAPE WRITTEN READ RECORD_BYTES MILLIS: appends records to a new file under one name, while threads follow it under
 * another. The followers begin first, so they start with cached pages. Every byte depends on its offset and none is zero.
 * It prints the number of records and of reads, or what went wrong.
 */
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <time.h>
#include <unistd.h>

enum { FOLLOWERS = 3, MAX_THREADS = 8, HEAD_START_MILLIS = 40, RECORDS_BETWEEN_CUTS = 3 };
enum { BUFFER_BYTES = 1 << 18, PIPE_BYTES = 1 << 15, OVERLAP_BYTES = 50 };

typedef void (*Step)(unsigned char *buffer);

static const char *shape, *path;
static int shared_fd, cuts, pattern_bytes, started;
static pthread_t threads[MAX_THREADS];
static __thread sigjmp_buf after_bus_error;
static const unsigned char *mapping;
/* What the last fsync has covered. No read that starts later may end before it. */
static atomic_long synced;
static atomic_long reads, refusals;
static atomic_bool over;

#define IS(name) (strcmp(shape, name) == 0)
#define FAIL(...) (printf(__VA_ARGS__), puts(""), fflush(stdout), _exit(1))
#define MUST(call) ({ long result = (call); if (result < 0) FAIL("%s: %m", #call); result; })

static unsigned char byte_at(long offset) { return 1 + offset % pattern_bytes; }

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

/* A read that meets a truncation may have to be made again. */
static void read_all(unsigned char *buffer) {
    long length = pread(shared_fd, buffer, BUFFER_BYTES, 0);
    if (length < 0 && errno == EINTR) refusals++;
    else check(buffer, 0, MUST(length), 0);
}

static void only_stat(unsigned char *buffer) {
    MUST(stat(path, (struct stat *)buffer));
}

/* sendfile asks for no attributes, so it may end early for a moment. */
static void send_from(unsigned char *buffer, off_t offset) {
    int ends[2];
    MUST(pipe(ends));
    long length = sendfile(ends[1], shared_fd, &(off_t){offset}, PIPE_BYTES);
    close(ends[1]);
    if (length < 0 && errno == EINTR && cuts) refusals++;
    else if (MUST(length) > 0) check(buffer, offset, MUST(read(ends[0], buffer, length)), 0);
    close(ends[0]);
}

static void touch_start(unsigned char *buffer) {
    if (sigsetjmp(after_bus_error, 1) != 0) return;
    *buffer = *(volatile const unsigned char *)mapping;
    check(buffer, 0, 1, 0);
}

static void any_read(unsigned char *buffer) {
    switch (random() % 4) {
    case 0: return cuts ? read_all(buffer) : read_end(buffer);
    case 1: return cuts ? read_all(buffer) : reopen(buffer);
    case 2: return cuts ? touch_start(buffer) : touch_end(buffer);
    default: return send_from(buffer, cuts ? 0 : near_end(synced));
    }
}

/* The kernel can count an unlink twice, and then takes the file to have no name until it next asks. */
static void add_name(const char *name) {
    while (link(path, name) != 0)
        if (errno != ENOENT) FAIL("link: %m");
}

/* Calls that change no byte, but bring the kernel attributes or make it count the inode as changed. */
static void any_other_call(unsigned char *buffer) {
    char name[PATH_MAX], other[PATH_MAX];
    snprintf(name, sizeof name, "%s.%d", path, gettid());
    snprintf(other, sizeof other, "%s.%d.other", path, gettid());
    int fd;
    switch (random() % 12) {
    case 0: MUST(fchmod(shared_fd, 0644)); break;
    case 1: MUST(futimens(shared_fd, NULL)); break;
    case 2: add_name(name), MUST(unlink(name)); break;
    case 3: add_name(name), MUST(mknod(other, 0644, 0)), MUST(rename(other, name)), MUST(unlink(name)); break;
    case 4: MUST(fsetxattr(shared_fd, "user.a", "", 0, 0)); break;
    case 5: MUST(flock(shared_fd, LOCK_SH)), MUST(flock(shared_fd, LOCK_UN)); break;
    case 6: posix_fadvise(shared_fd, 0, 0, random() % 2 ? POSIX_FADV_DONTNEED : POSIX_FADV_WILLNEED); break;
    case 7: MUST(statx(shared_fd, "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_SIZE, (struct statx *)buffer)); break;
    case 8: close(MUST(open(path, O_RDWR | O_CREAT, 0644))); break;
    case 9: MUST(lseek(shared_fd, 0, SEEK_END)); break;
    case 10: fd = MUST(open(dirname(name), O_RDONLY)), MUST(getdents64(fd, buffer, BUFFER_BYTES)), close(fd); break;
    default: only_stat(buffer);
    }
}

static void *repeat(void *step) {
    unsigned char *buffer = malloc(BUFFER_BYTES);
    while (!over) ((Step)step)(buffer);
    return NULL;
}

static void start(Step step, int count) {
    while (count-- > 0) pthread_create(&threads[started++], NULL, repeat, step);
}

static void on_bus_error(int signal) {
    if (cuts) siglongjmp(after_bus_error, 1);
    FAIL("signal %d in a mapping, below the size that fstat gave", signal);
}

static void append(int fd, long offset, long length) {
    unsigned char *record = malloc(length);
    for (long i = 0; i < length; i++) record[i] = byte_at(offset + i);
    if (MUST(write(fd, record, length)) != length) FAIL("a short write");
    /* On the writer's own host, the pages must hold a write as soon as it has returned. */
    if (IS("buffered")) check(memcpy(record, mapping + offset, length), offset, length, 0);
    else MUST(fsync(fd));
    free(record);
    synced += length;
}

static void append_here(unsigned char *buffer) {
    int fd = MUST(open(path, O_WRONLY | O_APPEND));
    append(fd, 0, 1 + random() % 5000);
    close(fd);
}

int main(int count, char **arguments) {
    if (count != 6) FAIL("usage: follow SHAPE WRITTEN READ RECORD_BYTES MILLIS");
    shape = arguments[1];
    path = arguments[3];
    long record_bytes = atol(arguments[4]), records = 0;
    int mixed = IS("mixed") || IS("mixed-truncated") || IS("two-appenders");
    cuts = IS("truncated") || IS("mixed-truncated");
    Step step = IS("reader") ? read_on : IS("threads") || IS("buffered") ? read_end : IS("direct") ? read_before_size
        : IS("reopen") ? reopen : IS("mapping") ? touch_end : IS("truncated") ? read_all : mixed ? any_read : NULL;
    if (step == NULL) FAIL("there is no shape named %s", shape);
    /* Two appenders cannot know their offsets. */
    pattern_bytes = IS("two-appenders") ? 1 : 251;

    int writer = MUST(open(arguments[2], O_WRONLY | O_CREAT | O_EXCL | (IS("direct") ? O_DIRECT : IS("buffered") ? 0 : O_APPEND), 0644));
    shared_fd = MUST(open(path, O_RDONLY));
    if (IS("mapping") || IS("buffered") || mixed) mapping = (void *)MUST((long)mmap(NULL, 1L << 32, PROT_READ, MAP_SHARED, shared_fd, 0));
    signal(SIGBUS, on_bus_error);
    append(writer, 0, 1);

    start(step, IS("reader") ? 1 : FOLLOWERS);
    start(mixed ? any_other_call : only_stat, mixed ? 2 : 1);
    if (IS("two-appenders")) start(append_here, 1);
    usleep(HEAD_START_MILLIS * 1000);
    for (long end = millis() + atol(arguments[5]); millis() < end || records <= RECORDS_BETWEEN_CUTS; records++) {
        if (cuts && records > 0 && records % RECORDS_BETWEEN_CUTS == 0) {
            MUST(ftruncate(writer, 0));
            synced = 0;
        }
        append(writer, synced, record_bytes);
    }
    over = 1;
    for (int i = 0; i < started; i++) pthread_join(threads[i], NULL);
    printf("%ld records, %ld reads, %ld refused\n", records, reads, refusals);
    return 0;
}
