package io.varve.compute.codec;

import com.github.luben.zstd.ZstdInputStreamNoFinalizer;
import com.github.luben.zstd.ZstdOutputStreamNoFinalizer;
import io.airlift.compress.lz4.Lz4Compressor;
import io.airlift.compress.lz4.Lz4Decompressor;
import io.airlift.compress.snappy.SnappyCompressor;
import io.airlift.compress.snappy.SnappyDecompressor;
import io.varve.compute.wire.Codec;
import java.io.BufferedInputStream;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.util.Locale;
import java.util.zip.DeflaterOutputStream;
import java.util.zip.GZIPOutputStream;
import java.util.zip.InflaterInputStream;
import org.apache.commons.compress.compressors.bzip2.BZip2CompressorInputStream;
import org.apache.commons.compress.compressors.bzip2.BZip2CompressorOutputStream;
import org.apache.commons.compress.compressors.lz4.FramedLZ4CompressorInputStream;
import org.apache.commons.compress.compressors.snappy.FramedSnappyCompressorInputStream;
import org.apache.commons.compress.compressors.snappy.FramedSnappyDialect;
import org.tukaani.xz.LZMA2Options;
import org.tukaani.xz.XZInputStream;
import org.tukaani.xz.XZOutputStream;

/** The kinds of compression that jobs read and write. As in Hadoop, a file's extension names its kind. */
public final class Codecs {
    private static final int BUFFER_BYTES = 64 << 10;
    private static final int SIGNATURE_BYTES = 10;
    /** Enough for xz -9. Without a limit, a file could make the decoder allocate 1.5 GiB of the daemon's heap. */
    private static final int MAX_XZ_MEMORY_KIB = 66 << 10;

    private Codecs() {}

    public static Codec ofName(String fileName) {
        return switch (extensionOf(fileName)) {
            case ".gz", ".gzip" -> Codec.GZIP;
            case ".bz2" -> Codec.BZIP2;
            case ".zst", ".zstd" -> Codec.ZSTD;
            case ".lz4" -> Codec.LZ4;
            case ".snappy", ".sz" -> Codec.SNAPPY;
            case ".xz" -> Codec.XZ;
            case ".deflate" -> Codec.DEFLATE;
            default -> Codec.PLAIN;
        };
    }

    /** The extension, with its dot and in lower case; empty if there is none. */
    public static String extensionOf(String fileName) {
        int dot = fileName.lastIndexOf('.');
        return dot < 0 ? "" : fileName.substring(dot).toLowerCase(Locale.ROOT);
    }

    public static String extension(Codec codec) {
        return switch (codec) {
            case GZIP -> ".gz";
            case BZIP2 -> ".bz2";
            case ZSTD -> ".zst";
            case LZ4 -> ".lz4";
            case SNAPPY -> ".snappy";
            case DEFLATE -> ".deflate";
            case XZ -> ".xz";
            case PLAIN, UNRECOGNIZED -> "";
        };
    }

    /**
     * Decodes all concatenated members or frames. LZ4 and Snappy may be in Hadoop's block format or in the standard
     * frame format.
     */
    public static InputStream decoding(Codec codec, InputStream stored) throws IOException {
        InputStream in = stored.markSupported() ? stored : new BufferedInputStream(stored, BUFFER_BYTES);
        in.mark(SIGNATURE_BYTES);
        byte[] start = in.readNBytes(SIGNATURE_BYTES);
        in.reset();
        // A zero-length file is truncated: even empty content compresses to a header.
        if (start.length == 0 && codec != Codec.PLAIN) {
            throw new EOFException();
        }
        return switch (codec) {
            case GZIP -> new GzipMembers(in);
            case BZIP2 -> new BZip2CompressorInputStream(in, true);
            case ZSTD -> new ZstdInputStreamNoFinalizer(in);
            case LZ4 ->
                FramedLZ4CompressorInputStream.matches(start, start.length)
                        ? new FramedLZ4CompressorInputStream(in, true)
                        : new HadoopBlocks.Reader(in, new Lz4Decompressor());
            case SNAPPY ->
                FramedSnappyCompressorInputStream.matches(start, start.length)
                        ? framedSnappy(in)
                        : new HadoopBlocks.Reader(in, new SnappyDecompressor());
            case DEFLATE -> new WholeDeflate(in);
            case XZ -> new XZInputStream(in, MAX_XZ_MEMORY_KIB);
            case PLAIN, UNRECOGNIZED -> in;
        };
    }

    /** Writes what Hadoop's codec of that name writes. */
    public static OutputStream encoding(Codec codec, OutputStream out) throws IOException {
        return switch (codec) {
            case GZIP -> new GZIPOutputStream(out, BUFFER_BYTES);
            case BZIP2 -> new BZip2CompressorOutputStream(out);
            case ZSTD -> new ZstdOutputStreamNoFinalizer(out).setChecksum(true);
            case LZ4 -> new HadoopBlocks.Writer(out, new Lz4Compressor());
            case SNAPPY -> new HadoopBlocks.Writer(out, new SnappyCompressor());
            case DEFLATE -> new DeflaterOutputStream(out);
            case XZ -> new XZOutputStream(out, new LZMA2Options());
            case PLAIN, UNRECOGNIZED -> out;
        };
    }

    /** The library's default window is half of the 64 KiB that the format allows. */
    private static InputStream framedSnappy(InputStream in) throws IOException {
        return new FramedSnappyCompressorInputStream(in, 64 << 10, FramedSnappyDialect.STANDARD);
    }

    /** Refuses trailing data, as in concatenated files, which the JDK's stream would silently ignore. */
    private static final class WholeDeflate extends InflaterInputStream {
        WholeDeflate(InputStream in) {
            super(in);
        }

        @Override
        public int read(byte[] bytes, int offset, int length) throws IOException {
            int count = super.read(bytes, offset, length);
            if (count < 0 && (!inf.finished() || inf.getRemaining() > 0 || in.read() >= 0)) {
                throw new IOException("It is not one deflate stream");
            }
            return count;
        }
    }
}
