package io.varve.cli.directory;

import com.google.protobuf.ByteString;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.InodeNumbers;
import io.varve.protocol.os.EscapedText;
import io.varve.protocol.wire.Code;
import java.io.IOException;
import java.time.Instant;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.Locale;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Parameters;

@Command(
        description = "Take, schedule, list, compare, restore and delete read-only snapshots of a directory.",
        subcommands = {
            SnapshotListCommand.class,
            ScheduleCommand.class,
            SnapshotDiffCommand.class,
            SnapshotRestoreCommand.class
        })
public final class SnapshotCommand {

    @Command(description = "Keep DIR as it is now, as DIR/.snapshot/NAME, and print that path.")
    int create(
            @Mixin DirectoryOperand operand,
            @Parameters(index = "1", arity = "0..1", paramLabel = "NAME", description = "Default: the time, in UTC.")
                    @Nullable
                    String given)
            throws IOException {
        ByteString name = EscapedText.bytes(
                given != null
                        ? given
                        : DateTimeFormatter.ofPattern("'s'yyyyMMdd-HHmmss.SSS", Locale.ROOT)
                                .format(Instant.now().atOffset(ZoneOffset.UTC)));
        return operand.with((files, path, directory) -> {
            files.fs().createSnapshot(directory, name);
            println(path.child(InodeNumbers.SNAPSHOT_LIST_NAME).child(name).toBytes());
        });
    }

    @Command(description = "Delete a snapshot, and so free what only it holds.")
    int delete(@Mixin DirectoryOperand operand, @Parameters(index = "1", paramLabel = "NAME") String name)
            throws IOException {
        return operand.with((files, path, directory) -> files.fs().deleteSnapshot(directory, named(name)));
    }

    @Command(description = "Give a snapshot another name.")
    int rename(
            @Mixin DirectoryOperand operand,
            @Parameters(index = "1", paramLabel = "OLD") String oldName,
            @Parameters(index = "2", paramLabel = "NEW") String newName)
            throws IOException {
        return operand.with(
                (files, path, directory) -> files.fs().renameSnapshot(directory, named(oldName), named(newName)));
    }

    static ByteString named(String name) throws FsException {
        if (name.isEmpty()) {
            throw FsException.of(Code.EINVAL, "A snapshot's name cannot be empty.");
        }
        return EscapedText.bytes(name);
    }

    static void println(ByteString line) {
        System.out.writeBytes(line.concat(ByteString.copyFromUtf8("\n")).toByteArray());
    }
}
