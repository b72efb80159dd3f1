import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Map;
import java.util.UUID;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.avro.Avro;
import org.apache.iceberg.data.GenericRecord;
import org.apache.iceberg.data.IcebergGenerics;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.exceptions.CommitFailedException;
import org.apache.iceberg.hadoop.HadoopTables;
import org.apache.iceberg.io.DataWriter;
import org.apache.iceberg.types.Types;

/** create TABLE, append TABLE WRITER, or scan TABLE. The last two print the rows that they have committed or found. */
public class IcebergCommits {
    private static final Schema SCHEMA = new Schema(Types.NestedField.required(1, "text", Types.StringType.get()));
    private static final Path CONFLICTS = Path.of("conflicts");

    public static void main(String[] arguments) throws Exception {
        HadoopTables tables = new HadoopTables(new Configuration());
        switch (arguments[0]) {
            case "create" -> tables.create(SCHEMA, PartitionSpec.unpartitioned(), Map.of("commit.retry.num-retries", "0"), arguments[1]);
            case "append" -> append(tables.load(arguments[1]), arguments[2]);
            default -> IcebergGenerics.read(tables.load(arguments[1])).build().forEach(row -> System.out.println(row.get(0)));
        }
    }

    /** Goes on until the writers have really raced. */
    private static void append(Table table, String writer) throws IOException {
        for (int row = 0; row < 20 || !Files.exists(CONFLICTS) || Files.readAllLines(CONFLICTS).size() < 20; row++) {
            DataFile file = write(table, writer + " " + row);
            while (!commit(table, file)) {
                Files.writeString(CONFLICTS, writer + "\n", StandardOpenOption.CREATE, StandardOpenOption.APPEND);
            }
            System.out.println(writer + " " + row);
        }
    }

    private static boolean commit(Table table, DataFile file) {
        try {
            table.newFastAppend().appendFile(file).commit();
            return true;
        } catch (CommitFailedException lost) {
            return false;
        }
    }

    private static DataFile write(Table table, String text) throws IOException {
        DataWriter<Record> writer = Avro.writeData(table.io().newOutputFile(table.location() + "/data/" + UUID.randomUUID() + ".avro"))
                .forTable(table)
                .createWriterFunc(org.apache.iceberg.data.avro.DataWriter::create)
                .build();
        try (writer) {
            writer.write(GenericRecord.create(SCHEMA).copy("text", text));
        }
        return writer.toDataFile();
    }
}
