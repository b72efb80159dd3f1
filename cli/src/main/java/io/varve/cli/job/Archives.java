package io.varve.cli.job;

import com.google.common.base.CharMatcher;
import io.varve.compute.codec.Codecs;
import io.varve.compute.wire.Codec;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.charset.StandardCharsets;
import java.nio.file.FileVisitOption;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Collections;
import java.util.Objects;
import java.util.stream.Stream;
import java.util.zip.CRC32;
import java.util.zip.CheckedInputStream;
import org.apache.commons.compress.archivers.tar.TarArchiveEntry;
import org.apache.commons.compress.archivers.tar.TarArchiveInputStream;
import org.apache.commons.compress.archivers.tar.TarArchiveOutputStream;
import org.apache.commons.compress.archivers.tar.TarConstants;
import org.apache.commons.compress.archivers.zip.ZipArchiveEntry;
import org.apache.commons.compress.archivers.zip.ZipFile;

/** Converts a shipped folder or archive to plain tar, since tar is the one unpacker that every host has. */
final class Archives {
    /** Shipped files are executable, as in Hadoop. */
    private static final int MODE = 0755;

    private Archives() {}

    static void repack(String name, ShippedFiles.Source archive, OutputStream out) throws IOException {
        String extension = Codecs.extensionOf(name);
        try (InputStream stored = archive.open()) {
            switch (extension) {
                case ".zip", ".jar", ".whl", ".egg" -> unzip(stored, out);
                default -> copyTar(extension.equals(".tgz") ? Codec.GZIP : Codecs.ofName(name), stored, out);
            }
        } catch (FsException e) {
            throw e;
        } catch (IOException e) {
            throw FsException.of(
                    Code.EINVAL,
                    "%s cannot be unpacked as a zip or tar archive: %s.",
                    name,
                    CharMatcher.is('.').trimTrailingFrom(Objects.toString(e.getMessage(), "It ends early")));
        }
    }

    static void packFolder(Path folder, OutputStream out) throws IOException {
        TarArchiveOutputStream tar = newTar(out);
        try (Stream<Path> tree = Files.walk(folder, FileVisitOption.FOLLOW_LINKS)) {
            for (Path path : tree.skip(1).toList()) {
                boolean file = Files.isRegularFile(path);
                if (file || Files.isDirectory(path)) {
                    tar.putArchiveEntry(
                            entry(folder.relativize(path) + (file ? "" : "/"), file ? Files.size(path) : 0));
                    if (file) {
                        Files.copy(path, tar);
                    }
                    tar.closeArchiveEntry();
                }
            }
        }
        tar.finish();
    }

    private static void copyTar(Codec codec, InputStream stored, OutputStream out) throws IOException {
        try (InputStream plain = Codecs.decoding(codec, stored)) {
            byte[] header = plain.readNBytes(TarConstants.DEFAULT_RCDSIZE);
            if (!TarArchiveInputStream.matches(header, header.length)) {
                throw new IOException("It has no tar header");
            }
            out.write(header);
            plain.transferTo(out);
        }
    }

    /** Goes through a temporary file, since a zip's index is at its end. */
    private static void unzip(InputStream stored, OutputStream out) throws IOException {
        try (FileChannel copy = FileChannel.open(
                Files.createTempFile("varve-zip", ""),
                StandardOpenOption.READ,
                StandardOpenOption.WRITE,
                StandardOpenOption.DELETE_ON_CLOSE)) {
            stored.transferTo(Channels.newOutputStream(copy));
            try (ZipFile zip = ZipFile.builder().setSeekableByteChannel(copy).get()) {
                TarArchiveOutputStream tar = newTar(out);
                for (ZipArchiveEntry zipped : Collections.list(zip.getEntries())) {
                    copyEntry(zip, zipped, tar);
                }
                tar.finish();
            }
        }
    }

    private static void copyEntry(ZipFile zip, ZipArchiveEntry zipped, TarArchiveOutputStream tar) throws IOException {
        if (zipped.isUnixSymlink()) {
            TarArchiveEntry link = new TarArchiveEntry(zipped.getName(), TarConstants.LF_SYMLINK);
            link.setLinkName(zip.getUnixSymlink(zipped));
            tar.putArchiveEntry(link);
        } else {
            tar.putArchiveEntry(entry(zipped.getName(), zipped.getSize()));
            try (CheckedInputStream content = new CheckedInputStream(zip.getInputStream(zipped), new CRC32())) {
                content.transferTo(tar);
                if (content.getChecksum().getValue() != zipped.getCrc()) {
                    throw new IOException(zipped.getName() + " is damaged");
                }
            }
        }
        tar.closeArchiveEntry();
    }

    private static TarArchiveEntry entry(String name, long size) {
        TarArchiveEntry entry = new TarArchiveEntry(name);
        entry.setMode(MODE);
        entry.setSize(size);
        // tar warns about times in the future, which a host with a slow clock would see.
        entry.setModTime(0);
        return entry;
    }

    private static TarArchiveOutputStream newTar(OutputStream out) {
        TarArchiveOutputStream tar = new TarArchiveOutputStream(out, StandardCharsets.UTF_8.name());
        tar.setLongFileMode(TarArchiveOutputStream.LONGFILE_GNU);
        tar.setBigNumberMode(TarArchiveOutputStream.BIGNUMBER_STAR);
        return tar;
    }
}
