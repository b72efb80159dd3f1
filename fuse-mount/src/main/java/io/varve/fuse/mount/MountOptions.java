package io.varve.fuse.mount;

import com.google.common.base.Splitter;
import io.varve.client.model.ClusterPath;
import io.varve.protocol.config.Units;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * What follows {@code -o}.
 *
 * @param driver null for the best that is installed
 * @param clusterWait null for the configuration's
 * @param nfs whether a listing can go on in a directory that has been opened anew
 * @param http where to serve metrics and health; empty for nowhere
 * @param flags for the kernel, such as "ro"
 */
public record MountOptions(
        @Nullable DriverName driver,
        ClusterPath subdir,
        @Nullable Duration clusterWait,
        boolean allowOther,
        boolean writeback,
        boolean nfs,
        String http,
        List<String> flags) {
    /** Each of a pair undoes the other. The first is the default. */
    private static final List<List<String>> FLAG_PAIRS = List.of(
            List.of("rw", "ro"),
            List.of("nosuid", "suid"),
            List.of("nodev", "dev"),
            List.of("exec", "noexec"),
            List.of("async", "sync"));
    /** Options that are ignored: they are for mount(8) or systemd, or describe behaviour that is fixed. */
    private static final Pattern HARMLESS =
            Pattern.compile("defaults|(no)?auto|(no)?user|users|owner|group|nofail|_netdev"
                    + "|(no)?(|dir|rel|strict)atime|(no)?lazytime|dirsync|default_permissions|acl|user_xattr"
                    + "|(user|comment)=.*|x-.*");

    private static final Splitter UNESCAPED_COMMAS =
            Splitter.onPattern("(?<!\\\\),").trimResults().omitEmptyStrings();

    enum DriverName {
        LIBFUSE3,
        JNR_FUSE
    }

    public static MountOptions parse(String text) throws FsException {
        DriverName driver = null;
        ClusterPath subdir = ClusterPath.ROOT;
        Duration clusterWait = null;
        boolean allowOther = false;
        boolean writeback = false;
        boolean nfs = false;
        String http = "";
        Map<List<String>, String> flags = new LinkedHashMap<>();
        FLAG_PAIRS.forEach(pair -> flags.put(pair, pair.get(0)));
        for (String option : UNESCAPED_COMMAS.split(text)) {
            String word = option.toLowerCase(Locale.ROOT);
            String value = option.substring(option.indexOf('=') + 1).replace("\\,", ",");
            List<String> pair = FLAG_PAIRS.stream()
                    .filter(words -> words.contains(word))
                    .findAny()
                    .orElse(null);
            if (pair != null) {
                flags.put(pair, word);
            } else if (word.startsWith("driver=")) {
                driver = driver(value);
            } else if (word.startsWith("subdir=")) {
                subdir = subdir(value);
            } else if (word.startsWith("wait=")) {
                clusterWait = duration(value);
            } else if (word.startsWith("http=")) {
                http = value;
            } else if (word.equals("allow_other")) {
                allowOther = true;
            } else if (word.equals("writeback")) {
                writeback = true;
            } else if (word.equals("nfs")) {
                nfs = true;
            } else if (!HARMLESS.matcher(word).matches()) {
                throw FsException.of(
                        Code.EINVAL,
                        "'%s' is not a mount option; the main ones are ro, allow_other, writeback, subdir=/PATH, wait=TIME and driver=NAME.",
                        option);
            }
        }
        return new MountOptions(
                driver, subdir, clusterWait, allowOther, writeback, nfs, http, List.copyOf(flags.values()));
    }

    /** The options for libfuse. A shared mount has allow_other whether or not that was asked for. */
    String forLibfuse(Path configFile, boolean shared) {
        String source = configFile.normalize() + (subdir.isRoot() ? "" : "#" + subdir);
        List<String> all = new ArrayList<>(flags);
        all.add("fsname=" + source.replace("\\", "\\\\").replace(",", "\\,"));
        all.add("subtype=varve");
        all.add("default_permissions");
        if (allowOther || shared) {
            all.add("allow_other");
        }
        return String.join(",", all);
    }

    private static DriverName driver(String name) throws FsException {
        return switch (name.toLowerCase(Locale.ROOT)) {
            case "libfuse3" -> DriverName.LIBFUSE3;
            case "jnr-fuse" -> DriverName.JNR_FUSE;
            default ->
                throw FsException.of(Code.EINVAL, "The option driver must be libfuse3 or jnr-fuse, not '%s'.", name);
        };
    }

    private static ClusterPath subdir(String path) throws FsException {
        if (!path.startsWith("/")) {
            throw FsException.of(Code.EINVAL, "The option subdir must be a path that starts with '/', not '%s'.", path);
        }
        return ClusterPath.of(path);
    }

    private static Duration duration(String text) throws FsException {
        try {
            return Units.duration(text);
        } catch (IllegalArgumentException e) {
            throw FsException.of(Code.EINVAL, "The option wait must be %s, not '%s'.", e.getMessage(), text);
        }
    }
}
