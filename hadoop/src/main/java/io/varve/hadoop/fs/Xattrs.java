package io.varve.hadoop.fs;

import com.google.protobuf.ByteString;
import io.varve.client.api.VarveFiles;
import io.varve.client.api.VarveFs;
import io.varve.client.model.ClusterPath;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.Name;
import io.varve.protocol.wire.SetXattr;
import java.io.IOException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.apache.hadoop.HadoopIllegalArgumentException;
import org.apache.hadoop.fs.XAttrSetFlag;
import org.jspecify.annotations.Nullable;

/** Hadoop's xattr calls on one inode. As in HDFS, the system namespace, which holds the ACLs, is not accessible. */
final class Xattrs {
    private static final Pattern NAME = Pattern.compile("(?is)(user|trusted|security)(\\..+)");

    private final VarveFs fs;
    private final Handle inode;

    Xattrs(VarveFiles files, ClusterPath path) throws IOException {
        fs = files.fs();
        inode = Lookups.existing(files, path).handle();
    }

    List<String> names() throws FsException {
        return fs.listXattrs(inode).stream()
                .map(ByteString::toStringUtf8)
                .filter(NAME.asMatchPredicate())
                .collect(Collectors.toCollection(ArrayList::new));
    }

    byte[] get(String name) throws IOException {
        ByteString value = fs.getXattr(inode, stored(name));
        if (value == null) {
            throw new IOException("At least one of the attributes provided was not found.");
        }
        return value.toByteArray();
    }

    Map<String, byte[]> get(List<String> names) throws IOException {
        Map<String, byte[]> values = new LinkedHashMap<>();
        for (String name : names) {
            values.put(stored(name).toStringUtf8(), get(name));
        }
        return values;
    }

    Map<String, byte[]> all() throws IOException {
        return get(names());
    }

    void set(String name, byte @Nullable [] value, Set<XAttrSetFlag> flags) throws IOException {
        if (flags.isEmpty()) {
            throw new HadoopIllegalArgumentException("A flag must be specified.");
        }
        fs.setXattr(change(name)
                .setValue(value == null ? ByteString.EMPTY : ByteString.copyFrom(value))
                .setMustCreate(!flags.contains(XAttrSetFlag.REPLACE))
                .setMustReplace(!flags.contains(XAttrSetFlag.CREATE))
                .build());
    }

    void remove(String name) throws IOException {
        fs.setXattr(change(name).build());
    }

    private SetXattr.Builder change(String name) {
        return SetXattr.newBuilder().setName(Name.newBuilder().setInode(inode).setName(stored(name)));
    }

    private static ByteString stored(String name) {
        Matcher parts = NAME.matcher(name);
        if (!parts.matches()) {
            throw new HadoopIllegalArgumentException(
                    "An XAttr name must be prefixed with user/trusted/security, followed by a '.'");
        }
        return ByteString.copyFromUtf8(parts.group(1).toLowerCase(Locale.ROOT) + parts.group(2));
    }
}
