/*
 * preempted WRITTEN READ ROUNDS: in each round a thread that reads a file loses the processor, at a random place in the kernel,
 * until the file has been emptied and written again under its other name. No byte of the file is ever zero.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>

enum { FILE_BYTES = 5000, ALARM_NANOS = 20000, LATE_MICROS = 10000, LONGEST_HOLD_MICROS = 300000 };

#define FAIL(...) (printf(__VA_ARGS__), puts(""), fflush(stdout), _exit(1))
#define MUST(call) ({ long result = (call); if (result < 0) FAIL("%s: %m", #call); result; })

static int read_fd, alarm_fd, processor;
static sem_t reader_may_run, reader_held, reader_paused;
static atomic_bool rewritten;

static long micros(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* Many kernels preempt a short system call only for a real-time thread. Without the right to be one, the race is just rarer. */
static void run_with_priority(int priority) {
    cpu_set_t only = {0};
    CPU_SET(processor, &only);
    MUST(sched_setaffinity(0, sizeof only, &only));
    sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = priority});
}

/* sendfile asks for no attributes, so the alarm finds the thread somewhere among the pages. */
static void *keep_reading(void *unused) {
    int ends[2];
    MUST(pipe(ends));
    run_with_priority(1);
    for (char byte; sem_wait(&reader_may_run) == 0; sem_post(&reader_paused)) {
        posix_fadvise(read_fd, 0, 0, POSIX_FADV_DONTNEED);
        MUST(timerfd_settime(alarm_fd, 0, &(struct itimerspec){.it_value.tv_nsec = 1 + random() % ALARM_NANOS}, NULL));
        long length = sendfile(ends[1], read_fd, &(off_t){0}, 1);
        if (length < 0 && errno != EINTR) MUST(length);
        if (length > 0 && MUST(read(ends[0], &byte, 1)) == 1 && byte == 0) FAIL("sendfile gave a zero");
    }
    return NULL;
}

static void *hold_the_processor(void *unused) {
    run_with_priority(2);
    while (read(alarm_fd, &(long){0}, sizeof(long)) > 0) {
        sem_post(&reader_held);
        for (long end = micros() + LONGEST_HOLD_MICROS; !rewritten && micros() < end;) {}
        for (long end = micros() + LATE_MICROS; micros() < end;) {}
    }
    return NULL;
}

static void fill(int fd) {
    static char bytes[FILE_BYTES];
    MUST(pwrite(fd, memset(bytes, 'x', FILE_BYTES), FILE_BYTES, 0));
    MUST(fsync(fd));
}

static void check_all(void) {
    static char bytes[FILE_BYTES];
    long length = MUST(TEMP_FAILURE_RETRY(pread(read_fd, bytes, FILE_BYTES, 0)));
    if (length != FILE_BYTES) FAIL("a read ended at %ld", length);
    if (memchr(bytes, 0, length) != NULL) FAIL("a read gave zeros");
}

int main(int count, char **arguments) {
    if (count != 4) FAIL("usage: preempted WRITTEN READ ROUNDS");
    int writer = MUST(open(arguments[1], O_WRONLY | O_CREAT | O_EXCL, 0644));
    fill(writer);
    read_fd = MUST(open(arguments[2], O_RDONLY));
    check_all();
    alarm_fd = MUST(timerfd_create(CLOCK_MONOTONIC, 0));
    processor = sched_getcpu();
    pthread_t thread;
    pthread_create(&thread, NULL, keep_reading, NULL);
    pthread_create(&thread, NULL, hold_the_processor, NULL);
    for (int round = 0; round < atoi(arguments[3]); round++) {
        rewritten = 0;
        sem_post(&reader_may_run);
        sem_wait(&reader_held);
        MUST(ftruncate(writer, 0));
        /* The kernel ignores the first answer, since the mount drops the pages while it waits. The second lowers its size. */
        for (int i = 0; i < 2; i++) MUST(fstat(read_fd, &(struct stat){0}));
        fill(writer);
        rewritten = 1;
        check_all();
        sem_wait(&reader_paused);
    }
    puts("no wrong byte");
    return 0;
}
