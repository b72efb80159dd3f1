package org.apache.hadoop.io.compress;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.github.luben.zstd.Zstd;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.util.Arrays;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.IntWritable;
import org.apache.hadoop.io.SequenceFile;
import org.apache.hadoop.io.Text;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class ZStandardCodecTest {
    private final ZStandardCodec codec = new ZStandardCodec();

    @ParameterizedTest
    @EnumSource(names = {"RECORD", "BLOCK"})
    void aSequenceFileReadsBack(SequenceFile.CompressionType type, @TempDir File folder) throws IOException {
        Configuration conf = new Configuration();
        conf.setInt("io.seqfile.compress.blocksize", 10_000);
        Path file = new Path(new File(folder, "records").toURI());
        try (SequenceFile.Writer out = SequenceFile.createWriter(
                conf,
                SequenceFile.Writer.file(file),
                SequenceFile.Writer.keyClass(IntWritable.class),
                SequenceFile.Writer.valueClass(Text.class),
                SequenceFile.Writer.compression(type, codec))) {
            for (int i = 0; i < 300; i++) {
                out.append(new IntWritable(i), new Text("word".repeat(i)));
            }
        }

        assertThat(new File(folder, "records").length()).isLessThan(20_000);
        try (SequenceFile.Reader in = new SequenceFile.Reader(conf, SequenceFile.Reader.file(file))) {
            IntWritable key = new IntWritable();
            Text value = new Text();
            for (int i = 0; i < 300; i++) {
                assertThat(in.next(key, value)).isTrue();
                assertThat(key.get() + " " + value).isEqualTo(i + " " + "word".repeat(i));
            }
            assertThat(in.next(key, value)).isFalse();
        }
    }

    @Test
    void anEmptyOutputIsAFrameAsTheZstdCommandExpects() throws IOException {
        byte[] encoded = encoded(new byte[0]);

        assertThat(Zstd.findFrameCompressedSize(encoded)).isPositive().isEqualTo(encoded.length);
        assertThat(decoded(encoded)).isEmpty();
    }

    @Test
    void eachFinishEndsAFrameAndLeavesTheStreamBelowOpen(@TempDir File folder) throws IOException {
        File file = new File(folder, "frames");
        try (OutputStream below = new FileOutputStream(file)) {
            for (int value : new int[] {1, 2}) {
                CompressionOutputStream out = codec.createOutputStream(below);
                out.write(value);
                out.finish();
                out.resetState();
                out.write(value + 10);
                out.finish();
            }
        }

        assertThat(decoded(Files.readAllBytes(file.toPath()))).containsExactly(1, 11, 2, 12);
    }

    @Test
    void aStreamThatIsCutShortOrDamagedIsAnError() throws IOException {
        byte[] plain = new Text("some words").copyBytes();
        byte[] encoded = encoded(plain);
        assertThat(decoded(encoded)).isEqualTo(plain);

        assertThatThrownBy(() -> decoded(Arrays.copyOf(encoded, encoded.length - 1)))
                .isInstanceOf(IOException.class);
        encoded[encoded.length - 6] ^= 1;
        assertThatThrownBy(() -> decoded(encoded)).isInstanceOf(IOException.class);
    }

    private byte[] encoded(byte[] plain) throws IOException {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (OutputStream out = codec.createOutputStream(bytes)) {
            out.write(plain);
        }
        return bytes.toByteArray();
    }

    private byte[] decoded(byte[] encoded) throws IOException {
        return codec.createInputStream(new ByteArrayInputStream(encoded)).readAllBytes();
    }
}
