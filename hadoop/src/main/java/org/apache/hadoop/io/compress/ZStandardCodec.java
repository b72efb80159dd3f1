package org.apache.hadoop.io.compress;

import com.github.luben.zstd.ZstdInputStream;
import com.github.luben.zstd.ZstdOutputStream;
import java.io.FilterInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.conf.Configured;
import org.apache.hadoop.fs.CommonConfigurationKeys;
import org.apache.hadoop.io.compress.bzip2.BZip2DummyCompressor;
import org.apache.hadoop.io.compress.bzip2.BZip2DummyDecompressor;
import org.jspecify.annotations.Nullable;

/**
 * Takes the place of Hadoop's zstd codec, which needs libhadoop. It has that class's name because jobs and the headers of
 * SequenceFiles give it. It is in a jar of its own, so that {@code varve-hadoop.jar} leaves a real Hadoop's codec alone.
 *
 * <p>Like Hadoop's bzip2 without libhadoop, it works through streams only, and hands out placeholders for the pool.
 */
public class ZStandardCodec extends Configured implements CompressionCodec {
    @Override
    public String getDefaultExtension() {
        return ".zst";
    }

    @Override
    public CompressionOutputStream createOutputStream(OutputStream out) throws IOException {
        Configuration conf = getConf();
        int usual = CommonConfigurationKeys.IO_COMPRESSION_CODEC_ZSTD_LEVEL_DEFAULT;
        return new Encoding(
                out,
                conf == null ? usual : conf.getInt(CommonConfigurationKeys.IO_COMPRESSION_CODEC_ZSTD_LEVEL_KEY, usual));
    }

    @Override
    public CompressionOutputStream createOutputStream(OutputStream out, @Nullable Compressor unused)
            throws IOException {
        return createOutputStream(out);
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
    public Class<? extends Compressor> getCompressorType() {
        return BZip2DummyCompressor.class;
    }

    @Override
    public Compressor createCompressor() {
        return new BZip2DummyCompressor();
    }

    @Override
    public Class<? extends Decompressor> getDecompressorType() {
        return BZip2DummyDecompressor.class;
    }

    @Override
    public Decompressor createDecompressor() {
        return new BZip2DummyDecompressor();
    }

    /** A SequenceFile or an RCFile calls {@link #finish} after each record or block, which makes each a frame. */
    private static final class Encoding extends CompressionOutputStream {
        private final ZstdOutputStream encoder;

        Encoding(OutputStream compressed, int level) throws IOException {
            super(compressed);
            encoder = new ZstdOutputStream(compressed, level).setChecksum(true).setCloseFrameOnFlush(true);
        }

        @Override
        public void write(int value) throws IOException {
            encoder.write(value);
        }

        @Override
        public void write(byte[] bytes, int offset, int length) throws IOException {
            encoder.write(bytes, offset, length);
        }

        @Override
        public void finish() throws IOException {
            encoder.flush();
        }

        @Override
        public void resetState() {
            // The next write begins a frame.
        }

        @Override
        public void close() throws IOException {
            encoder.close();
        }
    }

    private static final class Decoding extends CompressionInputStream {
        private ZstdInputStream decoder;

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

        private ZstdInputStream newDecoder() throws IOException {
            return new ZstdInputStream(new FilterInputStream(in) {
                @Override
                public void close() {
                    // Closing a decoder must not close the source, which the next decoder reads.
                }
            });
        }
    }
}
