package io.varve.compute.codec;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import com.google.common.base.Utf8;
import io.varve.compute.wire.Codec;
import java.util.Arrays;
import java.util.Optional;
import java.util.regex.Pattern;
import java.util.zip.DataFormatException;
import java.util.zip.Inflater;

/**
 * The file formats that are not plain text, recognised by their first bytes. Where a magic number is only letters, the
 * pattern also checks a later byte that the format requires, so that text with the same beginning is not mistaken for
 * it.
 */
public enum FileType {
    GZIP("gzip data", Codec.GZIP, "\\x1f\\x8b"),
    BZIP2("bzip2 data", Codec.BZIP2, "BZh[1-9](1AY&SY.{4}[\\x00-\\x07]|\\x17rE8P\\x90)"),
    XZ("xz data", Codec.XZ, "\\xfd7zXZ\\x00"),
    /** pzstd starts with a skippable frame. */
    ZSTD("zstd data", Codec.ZSTD, "\\(\\xb5/\\xfd|[P-_]\\*M\\x18"),
    LZ4("LZ4 data", Codec.LZ4, "\\x04\"M\\x18"),
    SNAPPY("Snappy data", Codec.SNAPPY, "\\xff\\x06\\x00\\x00sNaPpY"),
    ZLIB("zlib data", Codec.DEFLATE, "x[\\x01^\\x9c\\xda]") {
        @Override
        boolean confirms(byte[] start) {
            Inflater inflater = new Inflater();
            try {
                inflater.setInput(start);
                byte[] plain = new byte[START_BYTES];
                while (!inflater.finished() && !inflater.needsInput() && !inflater.needsDictionary()) {
                    inflater.inflate(plain);
                }
                return inflater.finished() || isBinary(start);
            } catch (DataFormatException e) {
                return false;
            } finally {
                inflater.end();
            }
        }
    },
    PARQUET("a Parquet file", "PAR[1E].") {
        @Override
        boolean confirms(byte[] start) {
            return start[4] == 0x15 || isBinary(start);
        }
    },
    ORC("an ORC file", "ORC") {
        @Override
        boolean confirms(byte[] start) {
            return isBinary(start);
        }
    },
    AVRO("an Avro file", "Obj\\x01.*avro\\."),
    SEQUENCE_FILE("a SequenceFile", "SEQ[\\x04-\\x06]"),
    RC_FILE("an RCFile", "RCF\\x01[\\x00\\x01].*hive\\.io\\.rcfile"),
    ARROW("an Arrow file", "ARROW1\\x00\\x00"),
    SQLITE("an SQLite database", "SQLite format 3\\x00"),
    EXCEL("an Office document", "\\xd0\\xcf\\x11\\xe0\\xa1\\xb1\\x1a\\xe1"),
    ZIP("a zip archive", "PK(\\x03\\x04|\\x05\\x06|\\x07\\x08)"),
    TAR("a tar archive", ".{257}ustar(\\x0000|  \\x00)"),
    SEVEN_ZIP("a 7z archive", "7z\\xbc\\xaf'\\x1c"),
    RAR("a RAR archive", "Rar!\\x1a\\x07"),
    LZO("lzop data", "\\x89LZO\\x00"),
    LZIP("lzip data", "LZIP\\x01.\\x00"),
    LZMA("LZMA data", "]\\x00\\x00.{2}(\\xff{8}|.{5}\\x00{3})\\x00"),
    LEGACY_LZ4("LZ4 data in the legacy format", "\\x02!L\\x18"),
    COMPRESS("data from compress(1)", "\\x1f\\x9d");

    /** How many of a file's first bytes {@link #of} should be given. */
    public static final int START_BYTES = 4 << 10;

    private static final int LONGEST_CHARACTER_BYTES = 4;
    private static final Pattern CONTROL = Pattern.compile("[\\x00\\x04-\\x08\\x0e-\\x1a]");

    private final String description;
    private final Codec codec;

    @SuppressWarnings("ImmutableEnumChecker") // A Pattern is immutable.
    private final Pattern magic;

    FileType(String description, String magic) {
        this(description, Codec.PLAIN, magic);
    }

    FileType(String description, Codec codec, String magic) {
        this.description = description;
        this.codec = codec;
        this.magic = Pattern.compile(magic, Pattern.DOTALL);
    }

    /** Empty for anything that may be text. */
    public static Optional<FileType> of(byte[] start) {
        String bytes = new String(start, ISO_8859_1);
        return Arrays.stream(values())
                .filter(type -> type.magic.matcher(bytes).lookingAt() && type.confirms(start))
                .findFirst();
    }

    /** Hadoop's blocks of LZ4 and Snappy have no magic number. They start with two lengths of less than 16 MiB. */
    public static boolean mayBeHadoopBlocks(byte[] start) {
        return start.length >= Integer.BYTES
                && start[0] == 0
                && (start.length == Integer.BYTES || start[Integer.BYTES] == 0);
    }

    /** The codec that decodes this type, or PLAIN if jobs cannot read it. */
    public Codec codec() {
        return codec;
    }

    /** Such as "a Parquet file". */
    public String description() {
        return description;
    }

    boolean confirms(byte[] start) {
        return true;
    }

    /**
     * True if the bytes are invalid UTF-8 and also contain control characters. Text may be one or the other, but is
     * seldom both.
     */
    private static boolean isBinary(byte[] start) {
        for (int cut = 0; cut < (start.length < START_BYTES ? 1 : LONGEST_CHARACTER_BYTES); cut++) {
            if (Utf8.isWellFormed(start, 0, start.length - cut)) {
                return false;
            }
        }
        return CONTROL.matcher(new String(start, ISO_8859_1)).find();
    }
}
