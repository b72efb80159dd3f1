package io.varve.fuse.core;

import com.google.common.base.Splitter;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** What /proc says about a thread that has called the mount. */
record ProcessStatus(int process, List<Integer> groups, int fsUid, long capabilities, boolean beingKilled) {
    /** SIGCHLD to SIGURG and SIGWINCH: by default they stop a process, continue it or do nothing. */
    private static final long HARMLESS_SIGNALS = 0x7fL << 16 | 1L << 27;

    /** Null if the thread has exited, or is not visible in this process's /proc. */
    static @Nullable ProcessStatus of(int pid) {
        // A stream, since an interrupt would close a channel.
        try (InputStream in = new FileInputStream("/proc/" + pid + "/status")) {
            return parse(new String(in.readAllBytes(), StandardCharsets.ISO_8859_1));
        } catch (IOException e) {
            return null;
        }
    }

    static ProcessStatus parse(String status) {
        List<Integer> groups = Splitter.on(' ')
                .omitEmptyStrings()
                .splitToStream(field(status, "Groups"))
                .map(Integer::parseUnsignedInt)
                .toList();
        long pending = mask(status, "SigPnd") | mask(status, "ShdPnd");
        long survived = mask(status, "SigBlk") | mask(status, "SigIgn") | mask(status, "SigCgt") | HARMLESS_SIGNALS;
        // The real, effective, saved and file system uids.
        String uids = field(status, "Uid");
        int fsUid = uids.isEmpty() ? -1 : Integer.parseUnsignedInt(uids.substring(uids.lastIndexOf('\t') + 1));
        String process = field(status, "Tgid");
        return new ProcessStatus(
                process.isEmpty() ? 0 : Integer.parseInt(process),
                groups,
                fsUid,
                mask(status, "CapEff"),
                (pending & ~survived) != 0);
    }

    private static long mask(String status, String name) {
        String mask = field(status, name);
        return mask.isEmpty() ? 0 : Long.parseUnsignedLong(mask, 16);
    }

    private static String field(String status, String name) {
        int label = status.indexOf("\n" + name + ":");
        return label < 0
                ? ""
                : status.substring(label + name.length() + 2, status.indexOf('\n', label + 1))
                        .strip();
    }
}
