package io.varve.fuse.cache;

import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.BasicFileAttributes;
import java.util.Arrays;
import java.util.List;
import java.util.regex.Pattern;

/** Reads only those files of /proc that take no lock which a waiting caller could hold for itself; "stat" does, during an exec. */
final class Procfs {
    private static final String STATE = "\nState:\t";
    /** The lines that matter come first. */
    private static final int HEAD_BYTES = 256;

    private static final int ACCESS_MODE = 03;
    private static final int WRITE_ONLY = 01;

    /** With the option hidepid, /proc leaves out processes that are alive, such as other users'. */
    private static final boolean HIDES_PROCESSES =
            read("/proc/self/mounts", Integer.MAX_VALUE).contains("hidepid=");

    enum State {
        RUNNABLE,
        /** In an uninterruptible wait, as for a page or a lock. */
        BLOCKED,
        ASLEEP_OR_GONE
    }

    enum Holding {
        YES,
        NO,
        /** A descriptor was closed during the look, so the file may have moved to one that was passed already. */
        CHANGING,
        /** The descriptors cannot be examined, as other users' cannot without root. */
        HIDDEN
    }

    private Procfs() {}

    static State state(int thread) {
        String status = head("/proc/" + thread + "/status");
        int label = status.indexOf(STATE);
        return switch (label < 0 ? 'X' : status.charAt(label + STATE.length())) {
            case 'R' -> State.RUNNABLE;
            case 'D' -> State.BLOCKED;
            default -> State.ASLEEP_OR_GONE;
        };
    }

    /** For a thread that is known to be alive. */
    static boolean shows(int thread) {
        return !HIDES_PROCESSES || new File("/proc/" + thread + "/status").canRead();
    }

    static boolean exists(int thread) {
        return new File("/proc/" + thread).exists();
    }

    static int ownThread() {
        return (int) number(head("/proc/thread-self/status"), "\nPid:\t", 10);
    }

    /** Those of this process, beside the one that asks. */
    static List<Integer> otherBusyThreads() {
        int own = ownThread();
        return busyThreads(processOf(own)).stream()
                .filter(thread -> thread != own)
                .toList();
    }

    /** Whether a thread of this process is blocked inside a system call on the descriptor, as far as the kernel tells. */
    static boolean isBlockedOn(int thread, int descriptor) {
        String call = head("/proc/" + thread + "/syscall");
        String arguments = call.substring(call.indexOf(' ') + 1);
        return state(thread) == State.BLOCKED
                && (call.isEmpty() || arguments.startsWith("0x%x ".formatted(descriptor)));
    }

    /** Paths that lead to the files with this inode number which the thread has open. */
    static List<String> descriptorsOf(int thread, long inode) {
        return numbersIn("/proc/" + thread + "/fdinfo").stream()
                .filter(descriptor ->
                        head("/proc/" + thread + "/fdinfo/" + descriptor).contains(inodeLine(inode)))
                .map(descriptor -> "/proc/" + thread + "/fd/" + descriptor)
                .toList();
    }

    /** Whether the thread has a shared, writable mapping of a file with this inode number, or cannot be examined. */
    static boolean mayMapShared(int thread, long inode) {
        String mappings = read("/proc/" + thread + "/maps", Integer.MAX_VALUE);
        Pattern shared =
                Pattern.compile("^\\S+ .w.s \\S+ \\S+ " + Long.toUnsignedString(inode) + " ", Pattern.MULTILINE);
        return mappings.isEmpty() || shared.matcher(mappings).find();
    }

    /** The processor time that the thread has had, or a negative number if that is not known. */
    static long runNanos(int thread) {
        String figures = head("/proc/" + thread + "/schedstat");
        int space = figures.indexOf(' ');
        return space < 0 ? -1 : Long.parseLong(figures.substring(0, space));
    }

    static List<Integer> processes() {
        return numbersIn("/proc");
    }

    /** Negative if the thread has gone. */
    static int processOf(int thread) {
        return (int) number(head("/proc/" + thread + "/status"), "\nTgid:\t", 10);
    }

    /** How many threads and processes the machine has started, or a negative number if that is not known. */
    static long forks() {
        return number(read("/proc/stat", Integer.MAX_VALUE), "\nprocesses ", 10);
    }

    /** Equal only for the same process: a later one with its id gets a directory with another inode number. */
    static Object identity(int process) {
        try {
            return Files.readAttributes(Path.of("/proc/" + process), BasicFileAttributes.class)
                    .fileKey();
        } catch (IOException e) {
            return new Object();
        }
    }

    static List<Integer> busyThreads(int process) {
        return threads(process).stream()
                .filter(thread -> state(thread) != State.ASLEEP_OR_GONE)
                .toList();
    }

    /** Whether the process has a file with this inode number open for reading. */
    static Holding holding(int process, long inode) {
        // A main thread that has ended before the others has no descriptors.
        for (int thread : threads(process)) {
            String directory = "/proc/" + thread + "/fdinfo/";
            String[] names = new File(directory).list();
            if (names == null && exists(thread)) {
                return Holding.HIDDEN;
            }
            if (names != null && names.length > 0) {
                return holding(directory, names, inode);
            }
        }
        return Holding.NO;
    }

    private static Holding holding(String directory, String[] descriptors, long inode) {
        String wanted = inodeLine(inode);
        Holding result = Holding.NO;
        for (String descriptor : descriptors) {
            String info = head(directory + descriptor);
            if (info.isEmpty() && !new File(directory + descriptor).exists()) {
                result = Holding.CHANGING;
            } else if (!info.contains("\nino:")) {
                return Holding.HIDDEN;
            } else if (info.contains(wanted) && (number(info, "\nflags:\t", 8) & ACCESS_MODE) != WRITE_ONLY) {
                return Holding.YES;
            }
        }
        return result;
    }

    private static String inodeLine(long inode) {
        return "\nino:\t" + Long.toUnsignedString(inode) + "\n";
    }

    private static List<Integer> threads(int process) {
        return numbersIn("/proc/" + process + "/task");
    }

    /** The rest of the line after the label, or -1 if there is none. */
    private static long number(String text, String label, int radix) {
        int start = text.indexOf(label);
        int end = text.indexOf('\n', start + label.length());
        return start < 0 || end < 0 ? -1 : Long.parseLong(text, start + label.length(), end, radix);
    }

    private static List<Integer> numbersIn(String directory) {
        String[] names = new File(directory).list();
        return names == null
                ? List.of()
                : Arrays.stream(names)
                        .filter(name -> Character.isDigit(name.charAt(0)))
                        .map(Integer::valueOf)
                        .toList();
    }

    private static String head(String path) {
        return read(path, HEAD_BYTES);
    }

    /** Empty if the file has gone. It uses a stream, since an interrupt would close a channel. */
    private static String read(String path, int maxBytes) {
        try (InputStream in = new FileInputStream(path)) {
            return new String(in.readNBytes(maxBytes), StandardCharsets.ISO_8859_1);
        } catch (IOException e) {
            return "";
        }
    }
}
