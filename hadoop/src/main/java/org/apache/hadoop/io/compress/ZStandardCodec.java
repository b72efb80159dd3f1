package org.apache.hadoop.io.compress;

import com.github.luben.zstd.RecyclingBufferPool;
import com.github.luben.zstd.ZstdInputStream;
import com.github.luben.zstd.ZstdOutputStreamNoFinalizer;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import org.apache.commons.io.input.CloseShieldInputStream;
import org.apache.commons.io.output.CloseShieldOutputStream;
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

    /**
     * Each {@link #finish} ends a frame and frees its encoder. Some formats then drop this stream unclosed and go on with the
     * one below, which a finalizer would close.
     */
    private static final class Encoding extends CompressionOutputStream {
        private final int level;
        private @Nullable OutputStream frame;
        private boolean finished;

        Encoding(OutputStream compressed, int level) {
            super(compressed);
            this.level = level;
        }

        @Override
        public void write(int value) throws IOException {
            frame().write(value);
        }

        @Override
        public void write(byte[] bytes, int offset, int length) throws IOException {
            frame().write(bytes, offset, length);
        }

        @Override
        public void finish() throws IOException {
            if (!finished) {
                OutputStream ending = frame();
                frame = null;
                finished = true;
                ending.close();
            }
        }

        @Override
        public void resetState() {
            finished = false;
        }

        private OutputStream frame() throws IOException {
            if (frame == null) {
                frame = new ZstdOutputStreamNoFinalizer(
                                CloseShieldOutputStream.wrap(out), RecyclingBufferPool.INSTANCE, level)
                        .setChecksum(true);
                finished = false;
            }
            return frame;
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
            return new ZstdInputStream(CloseShieldInputStream.wrap(in), RecyclingBufferPool.INSTANCE);
        }
    }
}
