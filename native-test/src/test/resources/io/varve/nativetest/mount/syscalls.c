/*
 * Makes the system calls that no shell tool makes. Each line of input is one call, and gets one line of output: what it
 * found, "ok", or the name of its errno. Open files live in numbered slots. Numbers are written as in C.
 */
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/xattr.h>
#include <unistd.h>

enum { SLOTS = 16, WORDS = 8, BUFFER_BYTES = 4 << 20, MAP_BYTES = 4096, RECENT_SECONDS = 1500000000 };

static char *word[WORDS];
static int slots[SLOTS];
static char *mapping;
static char answer[8192];
static char buffer[BUFFER_BYTES] __attribute__((aligned(4096)));

#define IS(name) (strcmp(word[0], name) == 0)
#define SAY(...) snprintf(answer + strlen(answer), sizeof answer - strlen(answer), __VA_ARGS__)

static long number(int i) { return strtol(word[i], NULL, 0); }

static int fd(int i) { return slots[number(i)]; }

static int open_flags(const char *letters) {
    int flags = strchr(letters, 'w') == NULL ? O_RDONLY : strchr(letters, 'r') == NULL ? O_WRONLY : O_RDWR;
    static const int extra[] = {O_CREAT, O_EXCL, O_TRUNC, O_APPEND, O_SYNC, O_DIRECT, O_NOFOLLOW};
    for (int i = 0; i < 7; i++) flags |= strchr(letters, "cxtasdn"[i]) ? extra[i] : 0;
    return flags;
}

static char *noise(long length, unsigned seed) {
    for (long i = 0; i < length; i++) buffer[i] = (char)((seed = seed * 1103515245 + 12345) >> 16);
    return buffer;
}

static long say_number(long result) {
    if (result >= 0) SAY("%ld", result);
    return result;
}

static long say_digest(long length) {
    unsigned digest = 0;
    for (long i = 0; i < length; i++) digest = digest * 31 + (unsigned char)buffer[i];
    if (length >= 0) SAY("%ld bytes, digest %x", length, digest);
    return length;
}

static long say_text(long length) {
    if (length >= 0) SAY("'%.*s'", (int)length, buffer);
    return length;
}

/* Leaves out what may differ from one file system or one run to the next. */
static long say_stat(int result, const struct stat *st) {
    if (result < 0) return result;
    SAY("mode %o owner %d:%d", st->st_mode, st->st_uid, st->st_gid);
    if (!S_ISDIR(st->st_mode)) SAY(" links %ld size %ld", (long)st->st_nlink, (long)st->st_size);
    if (st->st_mtime < RECENT_SECONDS) SAY(" mtime %ld.%09ld", (long)st->st_mtime, st->st_mtim.tv_nsec);
    return 0;
}

static long list(const char *path) {
    struct dirent **entries;
    int count = scandir(path, &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) SAY("%s:%d ", entries[i]->d_name, entries[i]->d_type);
    return count;
}

/* Lists the whole directory, then prints the entry after the given number of entries, found by seekdir and by rewinddir. */
static long revisit(const char *path, long skipped) {
    DIR *directory = opendir(path);
    if (directory == NULL) return -1;
    for (long i = 0; i < skipped; i++) readdir(directory);
    long mark = telldir(directory);
    SAY("%s ", readdir(directory)->d_name);
    while (readdir(directory) != NULL) continue;
    seekdir(directory, mark);
    SAY("%s ", readdir(directory)->d_name);
    rewinddir(directory);
    for (long i = 0; i < skipped; i++) readdir(directory);
    SAY("%s", readdir(directory)->d_name);
    return closedir(directory);
}

static long copy(int from, off_t from_offset, int to, off_t to_offset, long length) {
    long done = 0, step;
    do {
        step = copy_file_range(from, &from_offset, to, &to_offset, length - done, 0);
    } while (step > 0 && (done += step) < length);
    return say_number(step < 0 ? step : done);
}

/* SLOT r|w|u START LENGTH */
static long lock(int command) {
    struct flock range = {.l_start = number(3), .l_len = number(4)};
    range.l_type = *word[2] == 'r' ? F_RDLCK : *word[2] == 'w' ? F_WRLCK : F_UNLCK;
    int result = fcntl(fd(1), command, &range);
    if (result == 0 && command == F_GETLK && range.l_type != F_UNLCK)
        SAY("%s %ld %ld", range.l_type == F_RDLCK ? "r" : "w", (long)range.l_start, (long)range.l_len);
    return result;
}

/* SLOT TEXT SEGMENTS RECORDS: each record is the text in all segments but the last, which ends the line. */
static long write_segments(void) {
    static struct iovec segments[1024];
    for (long i = 0; i < number(3); i++) segments[i] = (struct iovec){word[2], strlen(word[2])};
    segments[number(3) - 1] = (struct iovec){"\n", 1};
    long result = 0;
    for (long i = 0; i < number(4) && result >= 0; i++) result = writev(fd(1), segments, number(3));
    return result;
}

static long send_to_pipe(int from, off_t offset) {
    int ends[2];
    long length = pipe(ends) < 0 ? -1 : sendfile(ends[1], from, &offset, 200);
    return say_text(length > 0 ? read(ends[0], buffer, length) : length);
}

static void ignore(int signal) { (void)signal; }

/* The signal has a handler without SA_RESTART, so the call is interrupted. */
static long alarm_every(long millis) {
    struct timeval period = {millis / 1000, millis % 1000 * 1000};
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore}, NULL);
    return setitimer(ITIMER_REAL, &(struct itimerval){period, period}, NULL);
}

static long call_on_slot(void) {
    struct stat st;
    if (IS("open")) return slots[number(1)] = open(word[2], open_flags(word[3]), 0666);
    if (IS("close")) {
        int result = close(fd(1));
        slots[number(1)] = -1;
        return result;
    }
    if (IS("print")) return write(fd(1), word[2], strlen(word[2]));
    if (IS("show")) return say_text(pread(fd(1), buffer, 200, number(2)));
    if (IS("pwrite")) return say_number(pwrite(fd(1), noise(number(3), number(4)), number(3), number(2)));
    if (IS("pread")) return say_digest(pread(fd(1), buffer, number(3), number(2)));
    if (IS("writev")) return write_segments();
    if (IS("append")) return pwritev2(fd(1), &(struct iovec){word[2], strlen(word[2])}, 1, 0, RWF_APPEND);
    if (IS("sendfile")) return send_to_pipe(fd(1), number(2));
    if (IS("fsync")) return fsync(fd(1));
    if (IS("fstat")) return say_stat(fstat(fd(1), &st), &st);
    if (IS("fchmod")) return fchmod(fd(1), number(2));
    if (IS("ftruncate")) return ftruncate(fd(1), number(2));
    if (IS("fallocate")) return fallocate(fd(1), number(2), number(3), number(4));
    if (IS("setfl")) return fcntl(fd(1), F_SETFL, open_flags(word[2]));
    if (IS("end")) return say_number(lseek(fd(1), 0, SEEK_END));
    if (IS("data")) return say_number(lseek(fd(1), number(2), SEEK_DATA));
    if (IS("hole")) return say_number(lseek(fd(1), number(2), SEEK_HOLE));
    if (IS("copy")) return copy(fd(1), number(2), fd(3), number(4), number(5));
    if (IS("setlk")) return lock(F_SETLK);
    if (IS("setlkw")) return lock(F_SETLKW);
    if (IS("getlk")) return lock(F_GETLK);
    if (IS("ofdlk")) return lock(F_OFD_SETLK);
    if (IS("flock")) return flock(fd(1), LOCK_EX);
    if (IS("mmap")) return (mapping = mmap(NULL, MAP_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd(1), 0)) == MAP_FAILED ? -1 : 0;
    fprintf(stderr, "There is no call named %s.\n", word[0]);
    exit(2);
}

static long call(void) {
    struct stat st;
    if (IS("mkdir")) return mkdir(word[1], number(2));
    if (IS("mknod")) return mknod(word[1], number(2), 0);
    if (IS("rmdir")) return rmdir(word[1]);
    if (IS("unlink")) return unlink(word[1]);
    if (IS("rename")) return renameat2(AT_FDCWD, word[1], AT_FDCWD, word[2], number(3));
    if (IS("link")) return link(word[1], word[2]);
    if (IS("symlink")) return symlink(word[1], word[2]);
    if (IS("readlink")) return say_text(readlink(word[1], buffer, BUFFER_BYTES));
    if (IS("stat")) return say_stat(lstat(word[1], &st), &st);
    if (IS("chmod")) return chmod(word[1], number(2));
    if (IS("chown")) return lchown(word[1], number(2), number(3));
    if (IS("truncate")) return truncate(word[1], number(2));
    if (IS("utime")) {
        struct timespec times[] = {{0, UTIME_OMIT}, {number(2), number(3)}};
        return utimensat(AT_FDCWD, word[1], times, AT_SYMLINK_NOFOLLOW);
    }
    if (IS("list")) return list(word[1]);
    if (IS("revisit")) return revisit(word[1], number(2));
    if (IS("setxattr")) return setxattr(word[1], word[2], noise(number(3), 1), number(3), number(4));
    if (IS("getxattr")) return say_digest(getxattr(word[1], word[2], buffer, number(3)));
    if (IS("listxattr")) return say_number(listxattr(word[1], buffer, number(2)));
    if (IS("removexattr")) return removexattr(word[1], word[2]);
    if (IS("poke")) return memcpy(mapping + number(1), word[2], strlen(word[2])) == NULL;
    if (IS("peek")) return say_text(strlen(strncpy(buffer, mapping + number(1), MAP_BYTES - number(1))));
    if (IS("msync")) return msync(mapping, MAP_BYTES, MS_SYNC);
    if (IS("munmap")) return munmap(mapping, MAP_BYTES);
    if (IS("alarm")) return alarm_every(number(1));
    if (IS("getfd")) return syscall(SYS_pidfd_getfd, syscall(SYS_pidfd_open, number(1), 0), number(2), 0);
    if (IS("idle")) return sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0});
    if (IS("sleep")) return usleep(number(1) * 1000);
    if (IS("as")) return seteuid(0) | setegid(number(2)) | seteuid(number(1));
    return call_on_slot();
}

int main(void) {
    static char line[16384];
    memset(slots, -1, sizeof slots);
    umask(022);
    while (fgets(line, sizeof line, stdin) != NULL) {
        for (int i = 0; i < WORDS; i++) word[i] = strtok(i == 0 ? line : NULL, " \n");
        if (word[0] == NULL) continue;
        answer[0] = '\0';
        puts(call() < 0 ? strerrorname_np(errno) : answer[0] == '\0' ? "ok" : answer);
        fflush(stdout);
    }
    return 0;
}
