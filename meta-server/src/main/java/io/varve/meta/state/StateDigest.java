package io.varve.meta.state;

import com.google.common.hash.HashFunction;
import com.google.common.hash.Hashing;
import com.google.protobuf.CodedOutputStream;
import com.google.protobuf.Descriptors.FieldDescriptor;
import io.varve.meta.stored.Superblock;
import java.io.IOException;
import java.util.List;
import java.util.Map;

/** A hash of a whole state. It is a sum over the parts, since equal states hold their records in different orders. */
final class StateDigest {
    private static final HashFunction HASH = Hashing.murmur3_128();

    private long sum;

    void add(Superblock block) throws IOException {
        // Members that started from the checkpoints of different releases may rightly differ in this hint.
        for (Map.Entry<FieldDescriptor, Object> field :
                block.toBuilder().clearNeverLabelled().getAllFields().entrySet()) {
            for (Object value : field.getKey().isRepeated() ? (List<?>) field.getValue() : List.of(field.getValue())) {
                Superblock.Builder alone = Superblock.newBuilder();
                add(
                        "",
                        0,
                        sorted((field.getKey().isRepeated()
                                        ? alone.addRepeatedField(field.getKey(), value)
                                        : alone.setField(field.getKey(), value))
                                .build()));
            }
        }
    }

    void add(String table, long key, byte[] record) {
        sum += HASH.newHasher()
                .putInt(table.hashCode())
                .putLong(key)
                .putBytes(record)
                .hash()
                .asLong();
    }

    long value() {
        return sum;
    }

    /** With the entries of its maps in order. */
    private static byte[] sorted(Superblock block) throws IOException {
        byte[] bytes = new byte[block.getSerializedSize()];
        CodedOutputStream out = CodedOutputStream.newInstance(bytes);
        out.useDeterministicSerialization();
        block.writeTo(out);
        return bytes;
    }
}
