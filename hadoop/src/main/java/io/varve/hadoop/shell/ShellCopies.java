package io.varve.hadoop.shell;

import io.varve.hadoop.fs.CopyCheck;
import io.varve.hadoop.fs.VarveFileSystem;
import java.io.File;
import java.io.IOException;
import java.net.URI;
import java.net.URISyntaxException;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.shell.PathData;

/** Finds the sources of a copy that Hadoop's shell is about to make, and puts them through a {@link CopyCheck}. */
final class ShellCopies {
    private static final Set<String> COMMANDS = Set.of("-cp", "-get", "-copyToLocal");
    private static final Set<String> UPLOADS = Set.of("-put", "-copyFromLocal", "-moveFromLocal");
    private static final Set<String> OPTIONS_WITH_VALUE = Set.of("-t", "-q");

    private ShellCopies() {}

    static void requireFaithful(List<String> arguments, Configuration conf) throws IOException {
        if (arguments.isEmpty() || !(COMMANDS.contains(arguments.get(0)) || UPLOADS.contains(arguments.get(0)))) {
            return;
        }
        int first = 1;
        String preserved = "";
        while (first < arguments.size() && arguments.get(first).matches("-.+")) {
            String option = arguments.get(first);
            if (option.startsWith("-p")) {
                preserved = option.equals("-p") ? "top" : option.substring(2);
            }
            first += OPTIONS_WITH_VALUE.contains(option) ? 2 : 1;
        }
        List<String> operands = arguments.subList(Math.min(first, arguments.size()), arguments.size());
        if (operands.isEmpty() || operands.contains("")) {
            return;
        }
        List<String> sources = operands.subList(0, Math.max(1, operands.size() - 1));
        if (UPLOADS.contains(arguments.get(0))) {
            CopyCheck names = new CopyCheck(conf, false, false, any -> true);
            for (String source : sources) {
                names.require(localPath(source));
            }
            return;
        }
        PathData target = arguments.get(0).equals("-cp") && operands.size() > 1
                ? new PathData(operands.get(operands.size() - 1), conf)
                : null;
        // Set-id bits survive only if the target is on Varve and the owner is preserved too.
        boolean carriesSetId = target != null && preserved.contains("o") && VarveFileSystem.behind(target.fs) != null;
        CopyCheck check =
                new CopyCheck(conf, !preserved.isEmpty(), preserved.matches(".*[pa].*") && !carriesSetId, any -> true);
        for (String pattern : sources) {
            for (PathData source : PathData.expandAsGlob(pattern, conf)) {
                if (source.exists) {
                    if (target != null) {
                        check.requireApart(source.path, target.path, false);
                    }
                    check.require(source.path);
                }
            }
        }
    }

    /** An upload's source is a URI if it can be read as one, and is never a glob. */
    private static Path localPath(String source) {
        String name;
        try {
            name = Objects.requireNonNullElse(new URI(source).getPath(), source);
        } catch (URISyntaxException e) {
            name = source;
        }
        return new Path("file", null, new File(name).getAbsolutePath());
    }
}
