package io.varve.cli.directory;

import com.google.gson.JsonArray;
import com.google.gson.JsonObject;
import com.google.protobuf.ByteString;
import io.varve.client.api.SnapshotDiff;
import io.varve.client.model.ClusterPath;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.wire.ChangedRange;
import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.util.Base64;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
        name = "diff",
        description = "Print what was created (+), deleted (-), modified (M) and renamed (R) between two snapshots.")
final class SnapshotDiffCommand implements Callable<Integer> {
    private static final String PRESENT = ".";

    @Mixin
    private DirectoryOperand operand = new DirectoryOperand();

    @Parameters(index = "1", paramLabel = "FROM", description = "One of DIR's snapshots.")
    private String from = "";

    @Parameters(index = "2", arity = "0..1", paramLabel = "TO", description = "Default: '.', the present.")
    private String to = PRESENT;

    @Option(names = "--json", description = "Print a JSON array, with the byte ranges that changed in each file.")
    private boolean json;

    @Override
    public Integer call() throws IOException {
        return operand.with((files, path, directory) -> {
            List<SnapshotDiff.Change> changes = SnapshotDiff.between(files, path, state(from), state(to), json);
            OutputStream out = new BufferedOutputStream(System.out);
            if (json) {
                String separator = "\n";
                out.write('[');
                for (SnapshotDiff.Change change : changes) {
                    out.write((separator + object(change)).getBytes(StandardCharsets.UTF_8));
                    separator = ",\n";
                }
                out.write("\n]\n".getBytes(StandardCharsets.UTF_8));
            } else {
                for (SnapshotDiff.Change change : changes) {
                    line(change).writeTo(out);
                    out.write('\n');
                }
            }
            out.flush();
        });
    }

    private static ByteString state(String name) throws FsException {
        return name.equals(PRESENT) ? ByteString.EMPTY : SnapshotCommand.named(name);
    }

    private static ByteString line(SnapshotDiff.Change change) {
        return switch (change.kind()) {
            case CREATED -> marked("+\t", change.after());
            case DELETED -> marked("-\t", change.before());
            case MODIFIED -> marked("M\t", change.after());
            case RENAMED -> marked("R\t", change.before()).concat(marked(" -> ", change.after()));
        };
    }

    private static ByteString marked(String mark, ClusterPath path) {
        return ByteString.copyFromUtf8(mark + ".").concat(path.isRoot() ? ByteString.EMPTY : path.toBytes());
    }

    private static JsonObject object(SnapshotDiff.Change change) {
        JsonObject json = new JsonObject();
        json.addProperty("change", change.kind().name().toLowerCase(Locale.ROOT));
        json.addProperty("type", typeName(change.type()));
        addPath(json, "path", change.after());
        if (change.kind() != SnapshotDiff.Kind.CREATED && !change.before().equals(change.after())) {
            addPath(json, "old_path", change.before());
        }
        SnapshotDiff.Content content = change.content();
        if (content != null) {
            JsonArray ranges = new JsonArray();
            for (ChangedRange range : content.ranges()) {
                JsonObject item = new JsonObject();
                item.addProperty("offset", range.getStart());
                item.addProperty("length", range.getEnd() - range.getStart());
                item.addProperty("hole", range.getHole());
                ranges.add(item);
            }
            json.addProperty("size", content.size());
            json.add("ranges", ranges);
        }
        return json;
    }

    /** JSON has no way to say bytes that are not UTF-8. */
    private static void addPath(JsonObject json, String field, ClusterPath path) {
        ByteString bytes = marked("", path);
        json.addProperty(field, bytes.toStringUtf8());
        if (!bytes.isValidUtf8()) {
            json.addProperty(field + "_base64", Base64.getEncoder().encodeToString(bytes.toByteArray()));
        }
    }

    private static String typeName(int type) {
        return switch (type) {
            case Modes.REGULAR -> "file";
            case Modes.DIRECTORY -> "directory";
            case Modes.SYMLINK -> "symlink";
            default -> "special";
        };
    }
}
