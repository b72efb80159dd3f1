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

    /** The runnable threads of other processes that may have a file with this inode number open. */
    static List<Integer> runnableHolders(long inode) {
        List<Integer> holders = new ArrayList<>();
        long self = ProcessHandle.current().pid();
        for (int process : numbersIn("/proc")) {
            if (process != self) {
                List<Integer> runnable = numbersIn("/proc/" + process + "/task").stream()
                        .filter(thread -> state(thread) == State.RUNNABLE)
                        .toList();
                if (!runnable.isEmpty() && mayHold(runnable.get(0), inode)) {
                    holders.addAll(runnable);
                }
            }
        }
        return holders;
    }

    private static boolean mayHold(int thread, long inode) {
        String directory = "/proc/" + thread + "/fdinfo/";
        String[] descriptors = new File(directory).list();
        String wanted = "\nino:\t" + Long.toUnsignedString(inode) + "\n";
        return descriptors == null
                || Arrays.stream(descriptors)
                        .map(descriptor -> head(directory + descriptor))
                        .anyMatch(info -> info.contains(wanted) || !info.contains("\nino:"));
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
