package io.varve.hadoop.home;

import java.io.IOException;
import java.util.List;
import org.apache.hadoop.fs.Path;

/** {@code hdfs snapshotDiff} */
final class SnapshotDiffTool extends HomeTool {
    @Override
    String usage() {
        return "DIRECTORY FROM TO, where . stands for the directory as it is now";
    }

    @Override
    int failure() {
        return 1;
    }

    @Override
    int run(List<String> arguments) throws IOException {
        if (arguments.size() != 3) {
            throw misuse();
        }
        Path directory = new Path(arguments.get(0));
        System.out.println(fileSystemOf(directory)
                .getSnapshotDiffReport(directory, snapshot(arguments.get(1)), snapshot(arguments.get(2))));
        return 0;
    }

    private static String snapshot(String given) {
        return given.replaceFirst("^\\.$|^/?\\.snapshot/", "");
    }
}
