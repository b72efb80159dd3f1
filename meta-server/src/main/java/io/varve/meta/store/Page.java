package io.varve.meta.store;

import com.google.common.primitives.Longs;
import com.google.protobuf.ByteString;
import com.google.protobuf.CodedInputStream;
import com.google.protobuf.CodedOutputStream;
import com.google.protobuf.UnsafeByteOperations;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A node of a {@link PagedMap}. It is stored as a byte that is 1 for a branch, then each key and value behind its
 * length. A branch's values are the numbers of its children, and its first key is disregarded. No bytes at all are an
 * empty leaf.
 */
record Page(boolean leaf, List<PagedMap.Entry> entries) {
    static Page decode(ByteString bytes) {
        List<PagedMap.Entry> entries = new ArrayList<>();
        if (bytes.isEmpty()) {
            return new Page(true, entries);
        }
        try {
            CodedInputStream in = bytes.newCodedInput();
            boolean branch = in.readBool();
            while (!in.isAtEnd()) {
                entries.add(new PagedMap.Entry(in.readByteArray(), in.readByteArray()));
            }
            return new Page(!branch, entries);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** Searches a stored page without decoding it: a leaf for the key's value, a branch for that of the child to go on in. */
    static byte @Nullable [] search(ByteString stored, byte[] key) {
        byte[] bytes = stored.toByteArray();
        CodedInputStream in = CodedInputStream.newInstance(bytes);
        try {
            boolean branch = !in.isAtEnd() && in.readBool();
            int valueStart = -1;
            int valueEnd = -1;
            while (!in.isAtEnd()) {
                int keyStart = skipField(in);
                int order = Arrays.compareUnsigned(bytes, keyStart, in.getTotalBytesRead(), key, 0, key.length);
                if (order > 0 && (!branch || valueStart >= 0)) {
                    break;
                }
                int start = skipField(in);
                if (branch || order == 0) {
                    valueStart = start;
                    valueEnd = in.getTotalBytesRead();
                }
            }
            return valueStart < 0 ? null : Arrays.copyOfRange(bytes, valueStart, valueEnd);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    static boolean isBranch(ByteString stored) {
        return !stored.isEmpty() && stored.byteAt(0) != 0;
    }

    /** Returns where its bytes start. */
    private static int skipField(CodedInputStream in) throws IOException {
        int length = in.readRawVarint32();
        in.skipRawBytes(length);
        return in.getTotalBytesRead() - length;
    }

    ByteString encode() {
        if (entries.isEmpty()) {
            return ByteString.EMPTY;
        }
        byte[] bytes = new byte[bytes()];
        try {
            CodedOutputStream out = CodedOutputStream.newInstance(bytes);
            out.writeBoolNoTag(!leaf);
            for (PagedMap.Entry entry : entries) {
                out.writeByteArrayNoTag(entry.key());
                out.writeByteArrayNoTag(entry.value());
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        return UnsafeByteOperations.unsafeWrap(bytes);
    }

    int bytes() {
        int total = 1;
        for (PagedMap.Entry entry : entries) {
            total += bytes(entry);
        }
        return total;
    }

    static int bytes(PagedMap.Entry entry) {
        return CodedOutputStream.computeByteArraySizeNoTag(entry.key())
                + CodedOutputStream.computeByteArraySizeNoTag(entry.value());
    }

    /** The index of the first entry whose key is not below this one. */
    int ceiling(byte[] key) {
        int low = leaf ? 0 : 1;
        int high = entries.size();
        while (low < high) {
            int middle = (low + high) >>> 1;
            if (Arrays.compareUnsigned(entries.get(middle).key(), key) < 0) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        return low;
    }

    /** The index of the child that this key belongs under. */
    int childFor(byte[] key) {
        int index = ceiling(key);
        return index < entries.size() && Arrays.equals(entries.get(index).key(), key) ? index : index - 1;
    }

    long child(int index) {
        return Longs.fromByteArray(entries.get(index).value());
    }
}
