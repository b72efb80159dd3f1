package io.varve.hadoop.home;

import io.varve.client.api.ClientOptions;
import io.varve.client.api.VarveClient;
import io.varve.client.api.VarveFs;
import io.varve.client.check.TreeCheck;
import io.varve.client.model.ClusterPath;
import io.varve.client.model.NameText;
import io.varve.hadoop.fs.ClusterAccess;
import io.varve.hadoop.fs.VarveFileSystem;
import io.varve.protocol.config.Config;
import java.io.IOException;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.security.UserGroupInformation;

/** {@code hdfs fsck}, on the check that {@code varve fsck} makes. */
final class Fsck extends HomeTool {
    private static final Set<String> OPTIONS = Set.of(
            "-files",
            "-blocks",
            "-locations",
            "-racks",
            "-openforwrite",
            "-includeSnapshots",
            "-list-corruptfileblocks",
            "-showprogress");

    @Override
    String usage() {
        return "[PATH] [-files [-blocks [-locations | -racks]]] [-openforwrite] [-includeSnapshots] [-list-corruptfileblocks]";
    }

    @Override
    int run(List<String> arguments) throws IOException {
        List<String> rest = new ArrayList<>(arguments);
        rest.removeAll(OPTIONS);
        Path given = new Path(rest.isEmpty() || rest.get(0).startsWith("-") ? "/" : rest.remove(0));
        refuseTheRest(rest);
        if (arguments.isEmpty()) {
            throw misuse();
        }
        VarveFileSystem fs = fileSystemOf(given);
        String top = fs.makeQualified(given).toUri().getPath();
        if (!fs.exists(given)) {
            // HDFS exits with 0 too.
            System.out.println("Path '" + top + "' does not exist");
            return 0;
        }
        Config config = cluster();
        UserGroupInformation user = UserGroupInformation.getCurrentUser();
        VarveClient client = ClusterAccess.connect(config, ClientOptions.DEFAULT);
        VarveFs files = client.as(ClusterAccess.caller(config, user));
        FsckReport report = new FsckReport(fs, files, Set.copyOf(arguments));
        boolean onlyCorrupt = arguments.contains("-list-corruptfileblocks");
        if (!onlyCorrupt) {
            System.out.println(
                    "FSCK started by " + user.getShortUserName() + " for path " + top + " at " + Instant.now());
        }
        new TreeCheck(client, files, false)
                .run(ClusterPath.of(NameText.bytes(top)), arguments.contains("-includeSnapshots"), report);
        if (!onlyCorrupt) {
            System.out.println(report.summary(clusterStatus()));
        }
        String subject = "The filesystem under path '" + top + "' ";
        if (report.denied() > 0 && report.corruptFiles() == 0) {
            System.out.println("Fsck on path '" + top + "' FAILED");
            return FAILURE;
        } else if (onlyCorrupt) {
            System.out.println(subject + "has " + report.corruptFiles() + " CORRUPT files");
            return report.corruptFiles() == 0 ? 0 : FAILURE;
        }
        System.out.println(subject + (report.corruptFiles() == 0 ? "is HEALTHY" : "is CORRUPT"));
        return report.corruptFiles() == 0 ? 0 : 1;
    }
}
