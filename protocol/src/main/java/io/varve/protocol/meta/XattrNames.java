package io.varve.protocol.meta;

import com.google.protobuf.ByteString;

/** Extended attributes that both the leader and its clients treat in a way of their own. */
public final class XattrNames {
    public static final ByteString SELINUX_LABEL = ByteString.copyFromUtf8("security.selinux");

    private XattrNames() {}
}
