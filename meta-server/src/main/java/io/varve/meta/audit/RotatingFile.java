package io.varve.meta.audit;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.util.List;
import java.util.stream.IntStream;

/** A log of a few files, NAME, NAME.1 and so on, of which the oldest is dropped. */
record RotatingFile(Path folder, String name, long keepBytes) {
    private static final int FILES = 8;

    void append(CharSequence lines) throws IOException {
        if (lines.isEmpty()) {
            return;
        }
        byte[] bytes = lines.toString().getBytes(StandardCharsets.UTF_8);
        long size = file(0).toFile().length();
        if (size == 0) {
            Files.createDirectories(folder);
        } else if (size + bytes.length > keepBytes / FILES) {
            rotate();
        }
        Files.write(file(0), bytes, StandardOpenOption.CREATE, StandardOpenOption.APPEND);
    }

    /** Newest first, whether they exist or not. */
    List<Path> files() {
        return IntStream.range(0, FILES).mapToObj(this::file).toList();
    }

    private void rotate() throws IOException {
        for (int age = FILES - 2; age >= 0; age--) {
            if (Files.exists(file(age))) {
                Files.move(file(age), file(age + 1), StandardCopyOption.ATOMIC_MOVE);
            }
        }
    }

    private Path file(int age) {
        return folder.resolve(age == 0 ? name : name + "." + age);
    }
}
