package io.varve.cli.job;

import com.google.common.base.Splitter;
import com.google.protobuf.ByteString;
import io.varve.cli.common.RawPaths;
import io.varve.client.api.VarveFiles;
import io.varve.client.model.ClusterPath;
import io.varve.compute.job.JobFolder.Content;
import io.varve.compute.wire.JobSpec;
import io.varve.protocol.error.FsException;
import io.varve.protocol.os.EscapedText;
import io.varve.protocol.wire.Code;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** The files and archives that are shipped to each task's folder; Hadoop's distributed cache. */
final class ShippedFiles {
    private static final String LOCAL_SCHEME = "file://";

    private final JobSpec.Builder job;
    private final VarveFiles files;
    private final JobPaths paths;
    private final List<Content> contents = new ArrayList<>();

    /** A file that can be read more than once. */
    interface Source {
        InputStream open() throws IOException;
    }

    /** Each file that is added is also named in the given job. */
    ShippedFiles(JobSpec.Builder job, VarveFiles files, JobPaths paths) {
        this.job = job;
        this.files = files;
        this.paths = paths;
    }

    /** In the same order as the job's file names. */
    List<Content> contents() {
        return contents;
    }

    /** Takes PATH or PATH#NAME. */
    void addNamed(String given, boolean archive) throws IOException {
        List<String> parts = Splitter.on('#').limit(2).splitToList(given);
        String path = parts.get(0);
        add(path, parts.size() == 2 ? EscapedText.bytes(parts.get(1)) : lastName(path), archive);
    }

    void addFile(String path) throws IOException {
        add(path, lastName(path), false);
    }

    private void add(String path, ByteString name, boolean archive) throws IOException {
        job.addFiles(name);
        Source source;
        if (path.startsWith(JobPaths.SCHEME)) {
            ClusterPath stored = paths.resolve(path);
            if (!files.stat(stored).isRegular()) {
                throw FsException.of(Code.EINVAL, "%s cannot be shipped: it is not a file.", path);
            }
            source = () -> files.newInputStream(stored);
        } else {
            Path local = RawPaths.of(
                    EscapedText.bytes(path.startsWith(LOCAL_SCHEME) ? path.substring(LOCAL_SCHEME.length()) : path));
            if (Files.isDirectory(local)) {
                job.addArchives(name);
                contents.add(out -> Archives.packFolder(local, out));
                return;
            } else if (!Files.isRegularFile(local)) {
                throw FsException.of(Code.ENOENT, "%s cannot be shipped: it is not a file on this machine.", path);
            }
            source = () -> Files.newInputStream(local);
        }
        if (archive) {
            job.addArchives(name);
            contents.add(out -> Archives.repack(path, source, out));
            return;
        }
        contents.add(out -> {
            try (InputStream in = source.open()) {
                in.transferTo(out);
            }
        });
    }

    private static ByteString lastName(String path) {
        return ClusterPath.of(EscapedText.bytes(path)).name();
    }
}
