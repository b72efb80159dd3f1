package io.varve.meta.state;

import com.google.protobuf.ByteString;
import com.google.protobuf.InvalidProtocolBufferException;
import com.google.protobuf.Parser;

/** Decodes what this server encoded itself, where a failure is a broken invariant. */
public final class Stored {
    private Stored() {}

    public static <T> T parse(Parser<T> parser, ByteString bytes) {
        try {
            return parser.parseFrom(bytes);
        } catch (InvalidProtocolBufferException e) {
            throw new IllegalStateException("A stored record cannot be decoded.", e);
        }
    }
}
