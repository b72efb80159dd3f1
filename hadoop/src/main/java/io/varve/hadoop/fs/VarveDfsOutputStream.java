package io.varve.hadoop.fs;

import java.io.IOException;
import java.util.EnumSet;
import org.apache.hadoop.fs.CreateFlag;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.hdfs.DFSClient;
import org.apache.hadoop.hdfs.DFSOutputStream;
import org.apache.hadoop.hdfs.client.HdfsDataOutputStream;
import org.apache.hadoop.hdfs.protocol.DatanodeInfo;
import org.apache.hadoop.hdfs.protocol.HdfsFileStatus;
import org.apache.hadoop.util.DataChecksum;

/** A Varve stream in the class that HDFS's API returns. The inherited buffers and pipeline stay unused. */
@SuppressWarnings("UnsynchronizedOverridesSynchronized") // Varve's stream has its own lock, which a sync does not hold.
final class VarveDfsOutputStream extends DFSOutputStream {
    private final FSDataOutputStream out;
    private final short replication;

    VarveDfsOutputStream(DFSClient client, String path, FSDataOutputStream out, short replication) {
        super(
                client,
                path,
                new HdfsFileStatus.Builder().build(),
                EnumSet.noneOf(CreateFlag.class),
                null,
                DataChecksum.newDataChecksum(DataChecksum.Type.NULL, 512),
                null,
                false);
        this.out = out;
        this.replication = replication;
        initialFileSize = out.getPos();
    }

    @Override
    public void write(int value) throws IOException {
        out.write(value);
    }

    @Override
    public void write(byte[] bytes, int offset, int length) throws IOException {
        out.write(bytes, offset, length);
    }

    @Override
    public void flush() throws IOException {
        out.flush();
    }

    @Override
    public void hflush() throws IOException {
        out.hflush();
    }

    @Override
    public void hsync() throws IOException {
        out.hsync();
    }

    @Override
    public void hsync(EnumSet<HdfsDataOutputStream.SyncFlag> flags) throws IOException {
        out.hsync();
    }

    /** HBase and Flume start a new file when this drops. Varve replaces a broken pipeline itself, so it never does. */
    @Override
    public int getCurrentBlockReplication() {
        return replication;
    }

    @Override
    public DatanodeInfo[] getPipeline() {
        return new DatanodeInfo[0];
    }

    @Override
    public void close() throws IOException {
        out.close();
    }

    @Override
    public String toString() {
        return src;
    }
}
