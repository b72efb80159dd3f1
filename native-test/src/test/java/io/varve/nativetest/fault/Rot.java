package io.varve.nativetest.fault;

import com.google.common.primitives.Bytes;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.List;
import java.util.stream.Stream;

/** Damages files as a bad disk would. */
public final class Rot {
    private Rot() {}

    public static void flipByte(Path file, long position) throws IOException {
        try (FileChannel channel = FileChannel.open(file, StandardOpenOption.READ, StandardOpenOption.WRITE)) {
            ByteBuffer one = ByteBuffer.allocate(1);
            channel.read(one, position);
            channel.write(ByteBuffer.wrap(new byte[] {(byte) ~one.get(0)}), position);
        }
    }

    /** Flips the first of these bytes in each copy in a chunk server's data folder that holds them all. */
    public static void flipWherever(Path data, ByteBuffer bytes) throws IOException {
        byte[] wanted = new byte[bytes.remaining()];
        bytes.duplicate().get(wanted);
        try (Stream<Path> files = Files.list(data.resolve("chunks"))) {
            for (Path file : files.toList()) {
                // One descriptor for the search and the write, so that a file that replaces this one meanwhile is not
                // corrupted at the wrong offset.
                try (FileChannel channel = FileChannel.open(file, StandardOpenOption.READ, StandardOpenOption.WRITE)) {
                    int position =
                            Bytes.indexOf(Channels.newInputStream(channel).readAllBytes(), wanted);
                    if (position >= 0) {
                        channel.write(ByteBuffer.wrap(new byte[] {(byte) ~wanted[0]}), position);
                    }
                } catch (NoSuchFileException sealedOrReclaimed) {
                    // The file has gone. The caller checks whether the corruption took effect.
                }
            }
        }
    }

    /** The files of the sealed copies in a chunk server's data folder, in order of their names. */
    public static List<Path> sealedCopies(Path data) throws IOException {
        try (Stream<Path> files = Files.list(data.resolve("chunks"))) {
            return files.filter(file -> file.toString().endsWith(".sealed"))
                    .sorted()
                    .toList();
        }
    }
}
