import java.io.IOException;
import org.apache.avro.Schema;
import org.apache.avro.SchemaBuilder;
import org.apache.avro.file.CodecFactory;
import org.apache.avro.file.DataFileWriter;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.generic.GenericRecord;
import org.apache.avro.generic.GenericRecordBuilder;
import org.apache.avro.mapred.AvroKey;
import org.apache.avro.mapreduce.AvroKeyInputFormat;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.SequenceFile;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.compress.Lz4Codec;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.lib.input.MultipleInputs;
import org.apache.hadoop.mapreduce.lib.input.SequenceFileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.mapreduce.lib.reduce.LongSumReducer;
import org.apache.hadoop.hive.ql.exec.vector.LongColumnVector;
import org.apache.hadoop.hive.ql.exec.vector.VectorizedRowBatch;
import org.apache.hadoop.util.GenericOptionsParser;
import org.apache.hadoop.util.ReflectionUtils;
import org.apache.orc.OrcFile;
import org.apache.orc.TypeDescription;
import org.apache.orc.mapred.OrcStruct;
import org.apache.orc.mapreduce.OrcInputFormat;
import org.apache.parquet.example.data.Group;
import org.apache.parquet.example.data.simple.SimpleGroupFactory;
import org.apache.parquet.hadoop.ParquetWriter;
import org.apache.parquet.hadoop.example.ExampleInputFormat;
import org.apache.parquet.hadoop.example.ExampleParquetWriter;
import org.apache.parquet.hadoop.metadata.CompressionCodecName;
import org.apache.parquet.schema.MessageType;
import org.apache.parquet.schema.MessageTypeParser;

/** DIR: stores the numbers from 1 to 1,000 in four formats, and has one job add up each file into DIR/sums. */
public final class Formats {
    private static final int ROWS = 1000;

    public static void main(String[] given) throws Exception {
        GenericOptionsParser line = new GenericOptionsParser(new Configuration(), given);
        Configuration conf = line.getConfiguration();
        Path dir = new Path(line.getRemainingArgs()[0]);
        Job job = Job.getInstance(conf);
        job.setJarByClass(Formats.class);
        MultipleInputs.addInputPath(job, sequence(conf, new Path(dir, "n.seq")), SequenceFileInputFormat.class);
        MultipleInputs.addInputPath(job, avro(conf, new Path(dir, "n.avro")), AvroKeyInputFormat.class);
        MultipleInputs.addInputPath(job, parquet(conf, new Path(dir, "n.parquet")), ExampleInputFormat.class);
        MultipleInputs.addInputPath(job, orc(conf, new Path(dir, "n.orc")), OrcInputFormat.class);
        job.setMapperClass(Numbers.class);
        job.setReducerClass(LongSumReducer.class);
        job.setOutputKeyClass(Text.class);
        job.setOutputValueClass(LongWritable.class);
        FileOutputFormat.setOutputPath(job, new Path(dir, "sums"));
        System.exit(job.waitForCompletion(false) ? 0 : 1);
    }

    public static final class Numbers extends Mapper<Object, Object, Text, LongWritable> {
        @Override
        protected void map(Object key, Object value, Context context) throws IOException, InterruptedException {
            if (key instanceof AvroKey<?> avro) {
                context.write(new Text("avro"), new LongWritable((Long) ((GenericRecord) avro.datum()).get("n")));
            } else if (value instanceof Group parquet) {
                context.write(new Text("parquet"), new LongWritable(parquet.getLong("n", 0)));
            } else if (value instanceof OrcStruct orc) {
                context.write(new Text("orc"), (LongWritable) orc.getFieldValue("n"));
            } else {
                context.write(new Text("sequence"), (LongWritable) value);
            }
        }
    }

    private static Path sequence(Configuration conf, Path file) throws IOException {
        try (SequenceFile.Writer out = SequenceFile.createWriter(
                conf,
                SequenceFile.Writer.file(file),
                SequenceFile.Writer.keyClass(Text.class),
                SequenceFile.Writer.valueClass(LongWritable.class),
                SequenceFile.Writer.compression(
                        SequenceFile.CompressionType.BLOCK, ReflectionUtils.newInstance(Lz4Codec.class, conf)))) {
            for (long n = 1; n <= ROWS; n++) {
                out.append(new Text("n"), new LongWritable(n));
            }
        }
        return file;
    }

    private static Path avro(Configuration conf, Path file) throws IOException {
        Schema schema = SchemaBuilder.record("row").fields().requiredLong("n").endRecord();
        try (DataFileWriter<GenericRecord> out = new DataFileWriter<GenericRecord>(new GenericDatumWriter<>(schema))
                .setCodec(CodecFactory.deflateCodec(1))
                .create(schema, file.getFileSystem(conf).create(file))) {
            for (long n = 1; n <= ROWS; n++) {
                out.append(new GenericRecordBuilder(schema).set("n", n).build());
            }
        }
        return file;
    }

    private static Path parquet(Configuration conf, Path file) throws IOException {
        MessageType schema = MessageTypeParser.parseMessageType("message row { required int64 n; }");
        try (ParquetWriter<Group> out = ExampleParquetWriter.builder(file)
                .withConf(conf)
                .withType(schema)
                .withCompressionCodec(CompressionCodecName.SNAPPY)
                .build()) {
            for (long n = 1; n <= ROWS; n++) {
                out.write(new SimpleGroupFactory(schema).newGroup().append("n", n));
            }
        }
        return file;
    }

    private static Path orc(Configuration conf, Path file) throws IOException {
        TypeDescription schema = TypeDescription.fromString("struct<n:bigint>");
        try (org.apache.orc.Writer out =
                OrcFile.createWriter(file, OrcFile.writerOptions(conf).setSchema(schema))) {
            VectorizedRowBatch batch = schema.createRowBatch(ROWS);
            for (long n = 1; n <= ROWS; n++) {
                ((LongColumnVector) batch.cols[0]).vector[batch.size++] = n;
            }
            out.addRowBatch(batch);
        }
        return file;
    }
}
