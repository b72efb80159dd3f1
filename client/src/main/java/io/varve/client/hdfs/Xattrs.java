package io.varve.client.hdfs;

import com.google.common.base.Ascii;
import com.google.protobuf.ByteString;
import io.varve.client.api.VarveFs;
import io.varve.client.model.NameText;
import io.varve.client.model.Stat;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.Name;
import io.varve.protocol.wire.SetXattr;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/**
 * HDFS's xattr calls on one inode. As there, the system namespace, which holds the ACLs, is not accessible, and a bad
 * name is an IllegalArgumentException.
 */
public final class Xattrs {
    private static final Pattern NAME = Pattern.compile("(?is)(user|trusted|security)(\\..+)");

    private final VarveFs fs;
    private final Handle inode;

    public Xattrs(VarveFs fs, Stat stat) {
        this.fs = fs;
        inode = stat.handle();
    }

    public List<String> names() throws FsException {
        return fs.listXattrs(inode).stream()
                .map(NameText::of)
                .filter(NAME.asMatchPredicate())
                .collect(Collectors.toCollection(ArrayList::new));
    }

    public byte[] get(String name) throws FsException {
        ByteString value = fs.getXattr(inode, stored(name));
        if (value == null) {
            throw FsException.of(Code.ENODATA, "At least one of the attributes provided was not found.");
        }
        return value.toByteArray();
    }

    public Map<String, byte[]> get(List<String> names) throws FsException {
        Map<String, byte[]> values = new LinkedHashMap<>();
        for (String name : names) {
            values.put(NameText.of(stored(name)), get(name));
        }
        return values;
    }

    public Map<String, byte[]> all() throws FsException {
        return get(names());
    }

    public void set(String name, byte[] value, boolean mayCreate, boolean mayReplace) throws FsException {
        if (!mayCreate && !mayReplace) {
            throw new IllegalArgumentException("A flag must be specified: CREATE, REPLACE or both.");
        }
        fs.setXattr(change(name)
                .setValue(ByteString.copyFrom(value))
                .setMustCreate(!mayReplace)
                .setMustReplace(!mayCreate)
                .build());
    }

    public void remove(String name) throws FsException {
        fs.setXattr(change(name).build());
    }

    private SetXattr.Builder change(String name) {
        return SetXattr.newBuilder().setName(Name.newBuilder().setInode(inode).setName(stored(name)));
    }

    private static ByteString stored(String name) {
        Matcher parts = NAME.matcher(name);
        if (!parts.matches()) {
            throw new IllegalArgumentException(
                    "An XAttr name must be prefixed with user/trusted/security, followed by a '.'");
        }
        return NameText.bytes(Ascii.toLowerCase(parts.group(1)) + parts.group(2));
    }
}
