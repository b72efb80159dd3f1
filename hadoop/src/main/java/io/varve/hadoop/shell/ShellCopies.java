package io.varve.hadoop.shell;

import io.varve.hadoop.fs.CopyCheck;
import io.varve.hadoop.fs.VarveFileSystem;
import java.io.IOException;
import java.util.List;
import java.util.Set;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.shell.PathData;

/** Finds the sources of a copy that Hadoop's shell is about to make, and puts them through a {@link CopyCheck}. */
final class ShellCopies {
    private static final Set<String> COMMANDS = Set.of("-cp", "-get", "-copyToLocal");
    private static final Set<String> OPTIONS_WITH_VALUE = Set.of("-t", "-q");

    private ShellCopies() {}

    static void requireFaithful(List<String> arguments, Configuration conf) throws IOException {
        if (arguments.isEmpty() || !COMMANDS.contains(arguments.get(0))) {
            return;
        }
        int first = firstOperand(arguments);
        String preserved = "";
        for (String option : arguments.subList(1, first)) {
            if (option.startsWith("-p")) {
                preserved = option.equals("-p") ? "top" : option.substring(2);
            }
        }
        List<String> operands = arguments.subList(first, arguments.size());
        if (operands.isEmpty() || operands.contains("")) {
            return;
        }
        PathData target = arguments.get(0).equals("-cp") && operands.size() > 1
                ? new PathData(operands.get(operands.size() - 1), conf)
                : null;
        // Set-id bits survive only if the target is on Varve and the owner is preserved too.
        boolean carriesSetId = target != null && preserved.contains("o") && VarveFileSystem.behind(target.fs) != null;
        CopyCheck check =
                new CopyCheck(conf, !preserved.isEmpty(), preserved.matches(".*[pa].*") && !carriesSetId, any -> true);
        for (String pattern : operands.subList(0, Math.max(1, operands.size() - 1))) {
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

    /** The index of what follows the command and its options. A lone dash is an operand. */
    static int firstOperand(List<String> arguments) {
        int first = 1;
        while (first < arguments.size() && arguments.get(first).matches("-.+")) {
            first += OPTIONS_WITH_VALUE.contains(arguments.get(first)) ? 2 : 1;
        }
        return Math.min(first, arguments.size());
    }
}
