package io.varve.fuse.cache;

import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** Reads only those files of /proc that take no lock which a caller of the mount could hold; "stat" does, during an exec. */
final class Procfs {
    private static final String STATE = "\nState:\t";
    /** The lines that matter come first. */
    private static final int HEAD_BYTES = 256;

    /** With the option hidepid, /proc leaves out processes that are alive, such as other users'. */
    private static final boolean HIDES_PROCESSES =
            read("/proc/self/mounts", Integer.MAX_VALUE).contains("hidepid=");

    enum State {
        RUNNABLE,
        /** In an uninterruptible wait, as for a page or a lock. */
        BLOCKED,
        ASLEEP_OR_GONE
    }

    /** Threads that have a file open. The possible ones could not be examined, as other users' cannot without root. */
    record Holders(List<Integer> certain, List<Integer> possible) {}

    private Procfs() {}

    static State state(int thread) {
        return state("/proc/" + thread + "/status");
    }

    /** For a thread that is known to be alive. */
    static boolean shows(int thread) {
        return !HIDES_PROCESSES || new File("/proc/" + thread + "/status").canRead();
    }

    static boolean exists(int thread) {
        return new File("/proc/" + thread).exists();
    }

    static State ownState(String ownDirectory) {
        return state(ownDirectory + "/status");
    }

    /** The directory of the thread that asks, for other threads to read. */
    static String ownDirectory() throws IOException {
        return new File("/proc/thread-self").getCanonicalPath();
    }

    /** The processor time that the thread has had, or a negative number if that is not known. */
    static long runNanos(int thread) {
        String figures = head("/proc/" + thread + "/schedstat");
        int space = figures.indexOf(' ');
        return space < 0 ? -1 : Long.parseLong(figures.substring(0, space));
    }

    /** Searches for the runnable threads of other processes that have a file with this inode number open. */
    static Holders runnableHolders(long inode) {
        Holders holders = new Holders(new ArrayList<>(), new ArrayList<>());
        String wanted = "\nino:\t" + Long.toUnsignedString(inode) + "\n";
        long self = ProcessHandle.current().pid();
        for (int process : numbersIn("/proc")) {
            List<Integer> runnable = process == self ? List.of() : runnableThreads(process);
            if (runnable.isEmpty()) {
                continue;
            }
            List<String> descriptors = descriptors(runnable.get(0));
            if (descriptors.stream().anyMatch(info -> info.contains(wanted))) {
                holders.certain().addAll(runnable);
            } else if (descriptors.stream().anyMatch(info -> !info.contains("\nino:"))) {
                holders.possible().addAll(runnable);
            }
        }
        return holders;
    }

    private static List<Integer> runnableThreads(int process) {
        return numbersIn("/proc/" + process + "/task").stream()
                .filter(thread -> state(thread) == State.RUNNABLE)
                .toList();
    }

    /** The fdinfo of each of the thread's descriptors. An empty text stands for what could not be read. */
    private static List<String> descriptors(int thread) {
        String directory = "/proc/" + thread + "/fdinfo/";
        String[] names = new File(directory).list();
        return names == null
                ? List.of("")
                : Arrays.stream(names).map(name -> head(directory + name)).toList();
    }

    private static State state(String path) {
        String status = head(path);
        int label = status.indexOf(STATE);
        return switch (label < 0 ? 'X' : status.charAt(label + STATE.length())) {
            case 'R' -> State.RUNNABLE;
            case 'D' -> State.BLOCKED;
            default -> State.ASLEEP_OR_GONE;
        };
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
