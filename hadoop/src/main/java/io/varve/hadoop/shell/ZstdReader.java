package io.varve.hadoop.shell;

import com.github.luben.zstd.ZstdInputStreamNoFinalizer;
import java.io.FilterInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import org.apache.hadoop.io.compress.CompressionCodec;
import org.apache.hadoop.io.compress.CompressionInputStream;
import org.apache.hadoop.io.compress.CompressionOutputStream;
import org.apache.hadoop.io.compress.Compressor;
import org.apache.hadoop.io.compress.Decompressor;
import org.jspecify.annotations.Nullable;

/** Reads zstd for {@code -text}, without libhadoop. It writes nothing. */
public final class ZstdReader implements CompressionCodec {
    @Override
    public String getDefaultExtension() {
        return ".zst";
    }

    @Override
    public CompressionInputStream createInputStream(InputStream in) throws IOException {
        return new Decoding(in);
    }

    @Override
    public CompressionInputStream createInputStream(InputStream in, @Nullable Decompressor unused) throws IOException {
        return new Decoding(in);
    }

    @Override
    public @Nullable Class<? extends Decompressor> getDecompressorType() {
        return null;
    }

    @Override
    public @Nullable Decompressor createDecompressor() {
        return null;
    }

    @Override
    public CompressionOutputStream createOutputStream(OutputStream out) {
        throw cannotWrite();
    }

    @Override
    public CompressionOutputStream createOutputStream(OutputStream out, Compressor compressor) {
        throw cannotWrite();
    }

    @Override
    public Class<? extends Compressor> getCompressorType() {
        throw cannotWrite();
    }

    @Override
    public Compressor createCompressor() {
        throw cannotWrite();
    }

    private static UnsupportedOperationException cannotWrite() {
        return new UnsupportedOperationException("This codec only reads zstd.");
    }

    private static final class Decoding extends CompressionInputStream {
        private ZstdInputStreamNoFinalizer decoder;

        Decoding(InputStream compressed) throws IOException {
            super(compressed);
            decoder = newDecoder();
        }

        @Override
        public int read() throws IOException {
            return decoder.read();
        }

        @Override
        public int read(byte[] bytes, int offset, int length) throws IOException {
            return decoder.read(bytes, offset, length);
        }

        /** A SequenceFile refills the source stream and calls this for each record or block. */
        @Override
        public void resetState() throws IOException {
            decoder.close();
            decoder = newDecoder();
        }

        @Override
        public void close() throws IOException {
            decoder.close();
            super.close();
        }

        private ZstdInputStreamNoFinalizer newDecoder() throws IOException {
            return new ZstdInputStreamNoFinalizer(new FilterInputStream(in) {
                @Override
                public void close() {
                    // Closing a decoder must not close the source, which the next decoder reads.
                }
            });
        }
    }
}
