package io.varve.chunk.parts;

import com.google.common.base.Preconditions;
import com.google.common.base.Suppliers;
import com.google.common.base.Verify;
import io.netty.buffer.ByteBuf;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.util.SortedMap;
import java.util.function.Supplier;
import jnr.ffi.LibraryLoader;
import jnr.ffi.annotations.IgnoreError;
import jnr.ffi.annotations.In;
import jnr.ffi.annotations.Out;

/**
 * Reed-Solomon coding by ISA-L. The matrix is Cauchy's, in which any K rows can be inverted; ISA-L's Vandermonde matrix
 * lacks that for some layouts. Parts are numbered from 0, data first. Buffers must have a memory address, and their bytes
 * begin at index 0.
 */
public final class ErasureCode {
    private static final int TABLE_BYTES_PER_COEFFICIENT = 32;
    private static final Supplier<IsaL> LIBRARY = Suppliers.memoize(
            () -> LibraryLoader.create(IsaL.class).failImmediately().load("libisal.so.2"));

    private final IsaL isal;
    private final int data;
    /** Row by row: how each part follows from the parts of data. */
    private final byte[] matrix;

    /** Public for jnr-ffi. */
    @IgnoreError
    public interface IsaL {
        void gf_gen_cauchy1_matrix(@Out byte[] matrix, int rows, int columns);

        int gf_invert_matrix(@In byte[] matrix, @Out byte[] inverse, int size);

        byte gf_mul(int a, int b);

        void ec_init_tables(int columns, int rows, @In byte[] coefficients, @Out byte[] tables);

        void ec_encode_data(int length, int columns, int rows, @In byte[] tables, @In long[] from, @In long[] to);
    }

    public ErasureCode(int data, int parity) throws FsException {
        isal = library();
        this.data = data;
        matrix = new byte[(data + parity) * data];
        isal.gf_gen_cauchy1_matrix(matrix, data + parity, data);
    }

    /** Computes the first bytes of the wanted parts from those of any K others. Encoding is wanting the parity. */
    public void compute(SortedMap<Integer, ByteBuf> known, SortedMap<Integer, ByteBuf> wanted, int length) {
        Preconditions.checkArgument(known.size() == data);
        byte[] rows = new byte[data * data];
        int filled = 0;
        for (int part : known.keySet()) {
            System.arraycopy(matrix, part * data, rows, data * filled++, data);
        }
        byte[] inverse = new byte[data * data];
        Verify.verify(isal.gf_invert_matrix(rows, inverse, data) == 0, "The coding matrix cannot be inverted.");
        byte[] coefficients = new byte[wanted.size() * data];
        int next = 0;
        for (int part : wanted.keySet()) {
            for (int column = 0; column < data; column++, next++) {
                for (int i = 0; i < data; i++) {
                    coefficients[next] ^=
                            isal.gf_mul(matrix[part * data + i] & 0xff, inverse[i * data + column] & 0xff);
                }
            }
        }
        byte[] tables = new byte[coefficients.length * TABLE_BYTES_PER_COEFFICIENT];
        isal.ec_init_tables(data, wanted.size(), coefficients, tables);
        isal.ec_encode_data(length, data, wanted.size(), tables, addresses(known, length), addresses(wanted, length));
        wanted.values().forEach(bytes -> bytes.setIndex(0, length));
    }

    private static long[] addresses(SortedMap<Integer, ByteBuf> parts, int length) {
        Preconditions.checkArgument(parts.values().stream().allMatch(bytes -> bytes.capacity() >= length));
        return parts.values().stream().mapToLong(ByteBuf::memoryAddress).toArray();
    }

    private static IsaL library() throws FsException {
        try {
            return LIBRARY.get();
        } catch (LinkageError e) {
            throw FsException.of(
                    Code.EOPNOTSUPP, "Erasure coding needs ISA-L on every chunk server; install the package libisal2.");
        }
    }
}
