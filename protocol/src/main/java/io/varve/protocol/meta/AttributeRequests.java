package io.varve.protocol.meta;

import io.varve.protocol.wire.SetAttributes;

/** What clients and meta servers must agree on about a {@link SetAttributes}. */
public final class AttributeRequests {
    private AttributeRequests() {}

    /** Only such a request may carry a commit. */
    public static boolean setsOnlyTimes(SetAttributes request) {
        return request.toBuilder()
                .clearInode()
                .clearAtimeNanos()
                .clearAtimeNow()
                .clearMtimeNanos()
                .clearMtimeNow()
                .build()
                .equals(SetAttributes.getDefaultInstance());
    }
}
