package io.varve.protocol.daemon;

import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.nio.file.attribute.PosixFileAttributeView;
import java.nio.file.attribute.PosixFileAttributes;
import java.nio.file.attribute.PosixFilePermission;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Objects;

/** Changes to local files that survive a power cut. */
public final class DurableFiles {
    private DurableFiles() {}

    private interface Finish {
        void apply(Path draft) throws IOException;
    }

    /** Atomically replaces the file's content. The new file is readable only by its owner. */
    public static void replace(Path file, byte[] content) throws IOException {
        replace(file, content, draft -> {});
    }

    private static void replace(Path file, byte[] content, Finish finish) throws IOException {
        Path draft = Files.createTempFile(folderOf(file), "." + file.getFileName(), ".tmp");
        try {
            // NOFOLLOW_LINKS: root writes in a folder of the service user, who must not be able to redirect it with a
            // symlink.
            Files.write(draft, content, StandardOpenOption.WRITE, LinkOption.NOFOLLOW_LINKS);
            finish.apply(draft);
            publish(draft, file);
        } finally {
            Files.deleteIfExists(draft);
        }
    }

    /** Like {@link #replace}, but anyone may read the file. */
    public static void replaceReadable(Path file, String text) throws IOException {
        replace(
                file,
                text.getBytes(StandardCharsets.UTF_8),
                draft -> attributes(draft).setPermissions(PosixFilePermissions.fromString("rw-r--r--")));
    }

    /** Like {@link #replace}, but the file keeps its owner and mode, even if root does this. */
    public static void rewrite(Path file, byte[] content) throws IOException {
        PosixFileAttributes old = Files.readAttributes(file, PosixFileAttributes.class);
        replace(file, content, draft -> {
            attributes(draft).setPermissions(old.permissions());
            attributes(draft).setOwner(old.owner());
            // Set the group only if the mode uses it, since chgrp fails for an owner who is not in that group.
            if (old.permissions().contains(PosixFilePermission.GROUP_READ)) {
                attributes(draft).setGroup(old.group());
            }
        });
    }

    private static PosixFileAttributeView attributes(Path file) {
        return Files.getFileAttributeView(file, PosixFileAttributeView.class, LinkOption.NOFOLLOW_LINKS);
    }

    /** Syncs a finished temporary file, and renames it into place durably. */
    public static void publish(Path draft, Path file) throws IOException {
        sync(draft);
        Files.move(draft, file, StandardCopyOption.ATOMIC_MOVE);
        sync(folderOf(file));
    }

    /** Makes the folder and any that are missing above it. */
    public static void createFolders(Path folder) throws IOException {
        if (!Files.isDirectory(folder)) {
            createFolders(folderOf(folder));
            Files.createDirectories(folder);
            sync(folderOf(folder));
        }
    }

    public static void sync(Path fileOrFolder) throws IOException {
        try (FileChannel channel = FileChannel.open(fileOrFolder, StandardOpenOption.READ)) {
            channel.force(true);
        }
    }

    private static Path folderOf(Path file) {
        return Objects.requireNonNull(file.toAbsolutePath().getParent());
    }
}
