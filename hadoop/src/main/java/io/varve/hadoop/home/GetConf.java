package io.varve.hadoop.home;

import com.google.common.net.HostAndPort;
import io.varve.client.api.ClientOptions;
import io.varve.hadoop.fs.ClusterAccess;
import io.varve.protocol.config.Setting;
import java.io.IOException;
import java.util.List;
import java.util.Locale;
import java.util.stream.Collectors;
import org.apache.hadoop.fs.Path;
import org.jspecify.annotations.Nullable;

/** {@code hdfs getconf}. The meta servers stand for the NameNodes. */
final class GetConf extends HomeTool {
    private static final Path ROOT = new Path("/");

    @Override
    String usage() {
        return "-confKey KEY | -namenodes | -nnRpcAddresses";
    }

    @Override
    int run(List<String> arguments) throws IOException {
        String option = arguments.isEmpty() ? "" : arguments.remove(0);
        String lower = option.toLowerCase(Locale.ROOT);
        if (!lower.matches("-confkey|-namenodes|-nnrpcaddresses")) {
            throw notServed(option);
        } else if (arguments.size() != (lower.equals("-confkey") ? 1 : 0)) {
            throw misuse();
        }
        String answer = switch (lower) {
            case "-confkey" -> value(arguments.get(0));
            case "-namenodes" ->
                cluster().get(Setting.META_SERVERS).stream()
                        .map(address -> HostAndPort.fromString(address).getHost())
                        .collect(Collectors.joining(" "));
            default -> String.join("\n", cluster().get(Setting.META_SERVERS));
        };
        if (answer == null) {
            System.err.println("Configuration " + arguments.get(0) + " is missing.");
            return FAILURE;
        }
        System.out.println(answer);
        return 0;
    }

    /** The cluster decides these three, whatever Hadoop's defaults say. */
    private @Nullable String value(String key) throws IOException {
        return switch (key) {
            case "dfs.replication" -> Short.toString(fileSystemOf(ROOT).getDefaultReplication(ROOT));
            case "dfs.blocksize", "dfs.block.size" ->
                Long.toString(
                        ClusterAccess.connect(cluster(), ClientOptions.DEFAULT).blockSize());
            case "fs.trash.interval" -> {
                long minutes = fileSystemOf(ROOT).getServerDefaults(ROOT).getTrashInterval();
                yield minutes > 0 ? Long.toString(minutes) : getConf().getTrimmed(key);
            }
            default -> getConf().getTrimmed(key);
        };
    }
}
