package io.varve.web.webhdfs;

import com.google.gson.stream.JsonWriter;
import com.google.protobuf.ByteString;
import io.varve.client.hdfs.Acls;
import io.varve.client.model.Stat;
import io.varve.client.model.UserNames;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.wire.Attributes;
import io.varve.web.files.UserFiles;
import java.io.IOException;
import java.util.concurrent.TimeUnit;

/** An inode as WebHDFS's FileStatus object. */
final class FileStatuses {
    private FileStatuses() {}

    static String permission(Stat stat) {
        return Integer.toOctalString(stat.attributes().getMode() & (0777 | Modes.STICKY));
    }

    static void write(JsonWriter json, UserFiles user, ByteString name, Stat stat) throws IOException {
        Attributes inode = stat.attributes();
        json.beginObject();
        json.name("pathSuffix").value(name.toStringUtf8());
        json.name("type").value(stat.isDirectory() ? "DIRECTORY" : stat.isSymlink() ? "SYMLINK" : "FILE");
        json.name("length").value(stat.isRegular() ? stat.size() : 0);
        json.name("owner").value(UserNames.user(inode.getUid()));
        json.name("group").value(UserNames.group(inode.getGid()));
        json.name("permission").value(permission(stat));
        json.name("accessTime").value(TimeUnit.NANOSECONDS.toMillis(inode.getAtimeNanos()));
        json.name("modificationTime").value(TimeUnit.NANOSECONDS.toMillis(inode.getMtimeNanos()));
        json.name("blockSize").value(stat.isRegular() ? user.blockSize() : 0);
        json.name("replication").value(stat.isRegular() ? inode.getReplication() : 0);
        json.name("fileId").value(stat.inode());
        json.name("childrenNum").value(stat.isDirectory() ? stat.size() : 0);
        json.name("storagePolicy").value(0);
        if (Acls.exist(user.fs(), stat)) {
            json.name("aclBit").value(true);
        }
        if (stat.isSymlink()) {
            json.name("symlink").value(inode.getSymlinkTarget().toStringUtf8());
        }
        json.endObject();
    }
}
