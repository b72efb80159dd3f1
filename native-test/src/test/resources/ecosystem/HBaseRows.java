import java.util.Set;
import java.util.TreeSet;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.ServerName;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.RegionLocator;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.client.TableDescriptorBuilder;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.zookeeper.ZooKeeper;

/** Writes rows while their live region server is declared dead, and prints how many that were acknowledged are lost. */
public class HBaseRows {
    private static final TableName NAME = TableName.valueOf("rows");
    private static final byte[] FAMILY = Bytes.toBytes("f");

    public static void main(String[] arguments) throws Exception {
        try (Connection hbase = ConnectionFactory.createConnection(HBaseConfiguration.create());
                ZooKeeper zookeeper = new ZooKeeper("127.0.0.1:2181", 30_000, event -> {})) {
            hbase.getAdmin()
                    .createTable(TableDescriptorBuilder.newBuilder(NAME)
                            .setColumnFamily(ColumnFamilyDescriptorBuilder.of(FAMILY))
                            .build());
            Table table = hbase.getTable(NAME);
            RegionLocator locator = hbase.getRegionLocator(NAME);
            ServerName doomed = locator.getRegionLocation(Bytes.toBytes(0)).getServerName();
            Set<Integer> acknowledged = new TreeSet<>();
            // The client keeps using the old region server for as long as that accepts its rows.
            for (int row = 0, onHeir = 0; onHeir < 200; row++) {
                if (row == 200) {
                    zookeeper.delete("/hbase/rs/" + doomed, -1);
                }
                table.put(new Put(Bytes.toBytes(row)).addColumn(FAMILY, FAMILY, FAMILY));
                acknowledged.add(row);
                onHeir += doomed.equals(locator.getRegionLocation(Bytes.toBytes(0)).getServerName()) ? 0 : 1;
            }
            System.err.println(acknowledged.size() + " rows were acknowledged, " + (acknowledged.size() - 400) + " of them by a server that had been declared dead.");
            table.getScanner(new Scan()).forEach(found -> acknowledged.remove(Bytes.toInt(found.getRow())));
            System.out.println(acknowledged.size() + " lost");
        }
    }
}
