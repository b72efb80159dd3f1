import com.github.luben.zstd.Zstd;
import java.io.DataOutputStream;
import java.io.File;
import java.io.FileOutputStream;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.avro.Schema;
import org.apache.avro.file.CodecFactory;
import org.apache.avro.file.DataFileWriter;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FsShell;
import org.apache.hadoop.io.IntWritable;
import org.apache.hadoop.io.SequenceFile;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.compress.BZip2Codec;

/**
 * What the shell's tests need done in a JVM that has Hadoop. It writes encoded samples into the working directory, and
 * then runs each line of the file "commands" through an unchanged FsShell, leaving N.out, N.err and N.code.
 */
public class HadoopSide {
    public static void main(String[] arguments) throws Exception {
        Configuration conf = new Configuration();
        conf.set("fs.defaultFS", "varve:///");
        writeSamples(conf);
        int number = 0;
        for (String line : Files.readAllLines(Path.of("commands"))) {
            System.setOut(new PrintStream(++number + ".out", StandardCharsets.UTF_8));
            System.setErr(new PrintStream(number + ".err", StandardCharsets.UTF_8));
            Files.writeString(Path.of(number + ".code"), "" + (new FsShell(conf).run(line.split(" ")) & 255));
        }
        System.exit(0);
    }

    static void writeSamples(Configuration conf) throws Exception {
        BZip2Codec bzip2 = new BZip2Codec();
        bzip2.setConf(conf);
        try (var out = bzip2.createOutputStream(new FileOutputStream("sample.bz2"))) {
            out.write("from bzip2\n".getBytes(StandardCharsets.UTF_8));
        }
        Files.write(Path.of("sample.zst"), Zstd.compress("from zstd\n".getBytes(StandardCharsets.UTF_8)));
        try (var out = SequenceFile.createWriter(
                conf,
                SequenceFile.Writer.file(new org.apache.hadoop.fs.Path(new File("sample.seq").toURI())),
                SequenceFile.Writer.keyClass(Text.class),
                SequenceFile.Writer.valueClass(IntWritable.class),
                SequenceFile.Writer.compression(SequenceFile.CompressionType.BLOCK))) {
            out.append(new Text("one"), new IntWritable(1));
            out.append(new Text("two"), new IntWritable(2));
        }
        writeZstdSequenceFile();
        writeAvro("snappy", CodecFactory.snappyCodec());
        writeAvro("zstd", CodecFactory.zstandardCodec(3));
    }

    static void writeAvro(String name, CodecFactory codec) throws Exception {
        Schema schema = Schema.create(Schema.Type.STRING);
        try (var out = new DataFileWriter<Object>(new GenericDatumWriter<>(schema))) {
            out.setCodec(codec).create(schema, new File("sample." + name + ".avro"));
            out.append("avro");
            out.append(name);
        }
    }

    /** By hand, so that the sample does not come from the codec that reads it. */
    static void writeZstdSequenceFile() throws Exception {
        try (var out = new DataOutputStream(new FileOutputStream("sample.zseq"))) {
            out.writeBytes("SEQ\6");
            Text.writeString(out, IntWritable.class.getName());
            Text.writeString(out, IntWritable.class.getName());
            out.writeBoolean(true);
            out.writeBoolean(false);
            Text.writeString(out, "org.apache.hadoop.io.compress.ZStandardCodec");
            new SequenceFile.Metadata().write(out);
            out.write(new byte[16]);
            for (byte key = 3; key <= 4; key++) {
                byte[] value = Zstd.compress(new byte[] {0, 0, 0, (byte) (10 * key)});
                out.writeInt(Integer.BYTES + value.length);
                out.writeInt(Integer.BYTES);
                out.writeInt(key);
                out.write(value);
            }
        }
    }
}
