package io.varve.compute.scratch;

import io.varve.protocol.encryption.AesGcm;
import java.io.EOFException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import org.jspecify.annotations.Nullable;

/** Where a scratch file lies, and its key if it has one. */
public record ScratchPath(Path path, @Nullable AesGcm key) {
    /** Called once, since the key must not encrypt a second content. */
    public ScratchFile create() throws IOException {
        return open(
                StandardOpenOption.CREATE,
                StandardOpenOption.TRUNCATE_EXISTING,
                StandardOpenOption.READ,
                StandardOpenOption.WRITE);
    }

    public ScratchFile open() throws IOException {
        return open(StandardOpenOption.READ);
    }

    public ScratchPath moveTo(Path target) throws IOException {
        return new ScratchPath(Files.move(path, target), key);
    }

    private ScratchFile open(StandardOpenOption... options) throws IOException {
        ScratchFile file = new Plain(FileChannel.open(path, options));
        try {
            return key == null ? file : new EncryptedScratchFile(file, key);
        } catch (IOException e) {
            file.close();
            throw e;
        }
    }

    private record Plain(FileChannel channel) implements ScratchFile {
        @Override
        public long size() throws IOException {
            return channel.size();
        }

        @Override
        public void append(byte[] bytes, int offset, int length) throws IOException {
            for (ByteBuffer rest = ByteBuffer.wrap(bytes, offset, length); rest.hasRemaining(); ) {
                channel.write(rest);
            }
        }

        @Override
        public void read(long position, ByteBuffer target) throws IOException {
            for (long at = position; target.hasRemaining(); ) {
                int count = channel.read(target, at);
                if (count < 0) {
                    throw new EOFException();
                }
                at += count;
            }
        }

        @Override
        public void close() throws IOException {
            channel.close();
        }
    }
}
