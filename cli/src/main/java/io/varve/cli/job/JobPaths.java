package io.varve.cli.job;

import com.google.protobuf.ByteString;
import io.varve.cli.common.Mounts;
import io.varve.cli.fs.Glob;
import io.varve.client.api.VarveFiles;
import io.varve.client.model.ClusterPath;
import io.varve.client.model.Stat;
import io.varve.protocol.config.Config;
import io.varve.protocol.error.FsException;
import io.varve.protocol.os.EscapedText;
import io.varve.protocol.wire.Code;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import org.jspecify.annotations.Nullable;

/** What the paths and patterns on a job's command line mean in the cluster. */
final class JobPaths {
    static final String SCHEME = "varve://";

    /** Half of the largest request. */
    private static final long MAX_NAME_BYTES = 16 << 20;

    private final Config config;
    private final VarveFiles files;
    private final Mounts mounts;
    private long nameBytes;

    JobPaths(Config config, VarveFiles files) throws IOException {
        this.config = config;
        this.files = files;
        mounts = Mounts.read();
    }

    /** Whether it names S3, or a list of inputs does. */
    static boolean isOnS3(String given) {
        return given.startsWith("s3a://") || given.contains(",s3a://");
    }

    /** Breaks up the lists that name S3, since their other members are paths in the cluster or a mount. */
    static List<String> splitListsWithS3(List<String> given) {
        return given.stream()
                .flatMap(input -> (isOnS3(input) ? splitAtCommas(input) : List.of(input)).stream())
                .toList();
    }

    ClusterPath resolve(String given) throws IOException {
        if (given.startsWith(SCHEME + "/")) {
            return ClusterPath.of(EscapedText.bytes(given.substring(SCHEME.length())));
        }
        if (given.matches("(?s)[A-Za-z][A-Za-z0-9+.-]*://.*")) {
            throw FsException.of(
                    Code.EINVAL,
                    "%s is not a path in the cluster. 'varve job stream' also takes s3a://, and 'mapred streaming' any of Hadoop's file systems.",
                    given);
        }
        return mounts.clusterPath(config, given);
    }

    /** An input that exists is taken literally. Any other is a comma-separated list of globs, as in Hadoop. */
    List<ByteString> inputs(List<String> given) throws IOException {
        List<ByteString> inputs = new ArrayList<>();
        for (String input : given) {
            ClusterPath literal = resolve(input);
            if (input.chars().noneMatch(c -> "*?[{,\\".indexOf(c) >= 0) || find(literal) != null) {
                inputs.add(literal.toBytes());
                continue;
            }
            for (String pattern : splitAtCommas(input)) {
                inputs.addAll(matches(pattern));
            }
        }
        return inputs;
    }

    private Set<ByteString> matches(String pattern) throws IOException {
        Set<ByteString> matches = new TreeSet<>(ByteString.unsignedLexicographicalComparator());
        for (String alternative : Glob.alternatives(pattern)) {
            if (alternative.isEmpty()) {
                continue;
            }
            // The part before the first wildcard is resolved literally, since it may be a local path into a mount.
            int start = alternative.lastIndexOf('/') + 1;
            while (start > 0 && Glob.hasWildcard(alternative.substring(0, start))) {
                start = alternative.lastIndexOf('/', start - 2) + 1;
            }
            List<ClusterPath> reached = List.of(resolve(Glob.unescape(alternative.substring(0, start)) + "."));
            for (ByteString name : ClusterPath.of(EscapedText.bytes(alternative.substring(start)))
                    .names()) {
                reached = children(reached, name);
            }
            reached.forEach(path -> matches.add(path.toBytes()));
        }
        if (matches.isEmpty()) {
            throw FsException.of(Code.ENOENT, "The input %s matches nothing.", pattern);
        }
        return matches;
    }

    private List<ClusterPath> children(List<ClusterPath> folders, ByteString name) throws IOException {
        String text = EscapedText.text(name);
        Glob glob = Glob.hasWildcard(text) ? new Glob(name) : null;
        List<ClusterPath> children = new ArrayList<>();
        for (ClusterPath folder : folders) {
            Stat stat = find(folder);
            if (stat == null || !stat.isDirectory()) {
                continue;
            } else if (glob == null) {
                ClusterPath child = folder.child(EscapedText.bytes(Glob.unescape(text)));
                if (files.findLink(child) != null) {
                    children.add(child);
                }
                continue;
            }
            files.list(folder, stat.handle(), (child, ignored) -> {
                // As in a shell, a wildcard skips hidden names (here also those starting with _) unless the pattern
                // starts with the same byte.
                byte first = child.name().byteAt(0);
                if ((first == name.byteAt(0) || (first != '_' && first != '.')) && glob.matches(child.name())) {
                    children.add(counted(child));
                }
            });
        }
        return children;
    }

    private ClusterPath counted(ClusterPath match) throws FsException {
        nameBytes += match.toBytes().size() + Integer.BYTES;
        if (nameBytes > MAX_NAME_BYTES) {
            throw FsException.of(
                    Code.E2BIG, "The input's patterns match more than 16 MiB of names; give their folder.");
        }
        return match;
    }

    private @Nullable Stat find(ClusterPath path) throws FsException {
        try {
            return files.stat(path);
        } catch (FsException e) {
            if (e.code() == Code.ENOENT || e.code() == Code.ENOTDIR || e.code() == Code.ENAMETOOLONG) {
                return null;
            }
            throw e;
        }
    }

    private static List<String> splitAtCommas(String list) {
        List<String> parts = new ArrayList<>();
        int start = 0;
        int depth = 0;
        for (int at = 0; at < list.length(); at += list.charAt(at) == '\\' ? 2 : 1) {
            char next = list.charAt(at);
            depth += next == '{' ? 1 : next == '}' ? -1 : 0;
            if (next == ',' && depth == 0) {
                parts.add(list.substring(start, at));
                start = at + 1;
            }
        }
        parts.add(list.substring(start));
        return parts;
    }
}
