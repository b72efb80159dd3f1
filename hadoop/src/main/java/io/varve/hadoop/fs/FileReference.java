package io.varve.hadoop.fs;

import com.google.protobuf.ByteString;
import com.google.protobuf.CodedInputStream;
import com.google.protobuf.CodedOutputStream;
import io.varve.client.api.VarveFile;
import io.varve.client.api.VarveFiles;
import io.varve.client.model.Access;
import io.varve.client.model.ClusterPath;
import io.varve.client.model.Stat;
import io.varve.protocol.wire.Handle;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import org.apache.hadoop.fs.InvalidPathHandleException;
import org.apache.hadoop.fs.Options;
import org.apache.hadoop.fs.PathHandle;
import org.apache.hadoop.fs.RawPathHandle;

/**
 * The contents of a Hadoop PathHandle.
 *
 * @param version the required version of the content, or {@link #ANY_VERSION}
 */
record FileReference(Handle inode, ClusterPath path, boolean mayMove, long version) {
    private static final long ANY_VERSION = -1;

    static FileReference to(ClusterPath path, Stat stat, Options.HandleOpt... options) {
        if (!stat.isRegular()) {
            throw new IllegalArgumentException("PathHandle only available for files");
        }
        boolean mayChange = Options.HandleOpt.getOpt(Options.HandleOpt.Data.class, options)
                .map(Options.HandleOpt.Data::allowChange)
                .orElse(false);
        boolean mayMove = Options.HandleOpt.getOpt(Options.HandleOpt.Location.class, options)
                .map(Options.HandleOpt.Location::allowChange)
                .orElse(false);
        return new FileReference(
                stat.handle(),
                path,
                mayMove,
                mayChange ? ANY_VERSION : stat.attributes().getVersion());
    }

    static FileReference decode(PathHandle handle) throws InvalidPathHandleException {
        try {
            CodedInputStream in = CodedInputStream.newInstance(handle.toByteArray());
            return new FileReference(
                    Handle.parseFrom(in.readBytes()), ClusterPath.of(in.readBytes()), in.readBool(), in.readInt64());
        } catch (IOException e) {
            throw new InvalidPathHandleException("This is not a Varve path handle.", e);
        }
    }

    PathHandle encode() {
        ByteString.Output bytes = ByteString.newOutput();
        CodedOutputStream out = CodedOutputStream.newInstance(bytes);
        try {
            out.writeMessageNoTag(inode);
            out.writeBytesNoTag(path.toBytes());
            out.writeBoolNoTag(mayMove);
            out.writeInt64NoTag(version);
            out.flush();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        return new RawPathHandle(ByteBuffer.wrap(bytes.toByteString().toByteArray()));
    }

    VarveFile open(VarveFiles files) throws IOException {
        Stat stat = mayMove ? files.fs().stat(inode) : Lookups.find(files, path);
        if (stat == null
                || stat.inode() != inode.getInode()
                || stat.attributes().getLinks() == 0) {
            throw new InvalidPathHandleException("The file that was " + path + " has been moved or deleted.");
        }
        if (version != ANY_VERSION && version != stat.attributes().getVersion()) {
            throw new InvalidPathHandleException("The content of " + path + " has changed.");
        }
        return files.fs().open(stat.handle(), Access.READ);
    }
}
