package io.varve.compute.options;

import com.google.protobuf.ByteString;
import io.varve.compute.wire.Codec;
import io.varve.compute.wire.JobSpec;
import io.varve.compute.wire.KeyEnd;
import io.varve.compute.wire.Streaming;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;

/** Turns Hadoop's formats, separators, key fields and codecs into what a job's tasks do with their lines. */
final class RecordFormats {
    private static final ByteString TAB = ByteString.copyFromUtf8("\t");
    private static final String REDUCE_SEPARATOR = "stream.reduce.output.field.separator";
    private static final String REDUCE_FIELDS = "stream.num.reduce.output.key.fields";

    private final JobProperties properties;
    private final JobSpec.Builder job;
    private final Streaming.Builder commands;

    /** The job's commands and number of reduces must already be set. */
    RecordFormats(JobProperties properties, JobSpec.Builder job) {
        this.properties = properties;
        this.job = job;
        commands = job.getStreamingBuilder();
    }

    void input(String format) throws FsException {
        ByteString toMapper = properties.separator("stream.map.input.field.separator");
        ByteString inFile = properties.separator("mapreduce.input.keyvaluelinerecordreader.key.value.separator");
        long lines = properties.number("mapreduce.input.lineinputformat.linespermap", 1, 9, 1);
        boolean keyValue = format.equals("KeyValueTextInputFormat");
        boolean byLines = format.equals("NLineInputFormat");
        boolean withKey = !properties.flag("stream.map.input.ignoreKey", !keyValue && !byLines);
        if (byLines) {
            job.getSplittingBuilder().setLines((int) lines);
            commands.setOffsetSeparator(withKey ? toMapper : ByteString.EMPTY);
        } else if (withKey != keyValue) {
            throw FsException.of(
                    Code.EOPNOTSUPP, "stream.map.input.ignoreKey can be changed only for NLineInputFormat.");
        } else if (keyValue) {
            commands.setInputKey(keyEnd(inFile, 1, toMapper));
        }
    }

    /**
     * Sets the separators between stages. Each stage splits a line into key and value, and rejoins them with the
     * separator that the next stage expects.
     */
    void separators() throws FsException {
        ByteString fromMapper = properties.separator("stream.map.output.field.separator");
        long mapFields = properties.number("stream.num.map.output.key.fields", 1, 6, 1);
        ByteString toReducer = properties.separator("stream.reduce.input.field.separator");
        ByteString fromReducer = properties.separator(REDUCE_SEPARATOR);
        long reduceFields = properties.number(REDUCE_FIELDS, 1, 6, 1);
        ByteString inPart = properties.separator("mapreduce.output.textoutputformat.separator");
        boolean reducer = !commands.getReducer().isEmpty();
        ByteString sorted = commands.getAggregate() ? TAB : reducer ? toReducer : inPart;
        boolean combiner = !commands.getCombiner().isEmpty();
        commands.setMapKey(keyEnd(fromMapper, mapFields, combiner ? toReducer : sorted));
        if (properties.find(REDUCE_SEPARATOR) != null || properties.find(REDUCE_FIELDS) != null) {
            commands.setCombinerKey(keyEnd(fromReducer, reduceFields, sorted));
        } else if (combiner) {
            // With no reduce output separator given, assume that the combiner writes lines in the format that it reads.
            commands.setCombinerKey(keyEnd(toReducer, toReducer.equals(fromMapper) ? mapFields : 1, sorted));
        }
        if (job.getReduces() == 0) {
            commands.setOutputKey(keyEnd(fromMapper, mapFields, inPart));
        } else if (commands.getAggregate()) {
            commands.clearCombinerKey().setOutputKey(keyEnd(TAB, 1, inPart));
        } else if (reducer) {
            commands.setOutputKey(keyEnd(fromReducer, reduceFields, inPart));
        }
    }

    void keyFields(String partitioner) throws FsException {
        ByteString separator = properties.separator("mapreduce.map.output.key.field.separator");
        long leading = properties.number(JobProperties.PARTITION_FIELDS, 1, 6, 0);
        String order = properties.text(JobProperties.ORDER, "");
        String partition = leading > 0 ? "-k1," + leading : properties.text(JobProperties.PARTITION, "");
        // Key options apply even if their comparator or partitioner class is not named. Hadoop would silently ignore
        // them then.
        if (!order.isBlank()) {
            commands.setOrder(KeyOptions.parse(JobProperties.ORDER, order, separator));
        }
        if (partitioner.equals("KeyFieldBasedPartitioner") || (partitioner.isEmpty() && !partition.isBlank())) {
            commands.setPartition(KeyOptions.parse(JobProperties.PARTITION, partition, separator));
        }
    }

    void output(String format) throws FsException {
        String codec = StockClasses.shortName(properties.text(JobProperties.CODEC, "DefaultCodec"));
        if (properties.flag("mapreduce.output.fileoutputformat.compress", false)) {
            commands.setOutputCodec(StockClasses.CODECS.getOrDefault(codec, Codec.PLAIN));
        }
        if (format.equals("NullOutputFormat")) {
            commands.setDiscardOutput(true);
            job.setLazyOutput(true);
        }
    }

    private static KeyEnd keyEnd(ByteString separator, long fields, ByteString replacement) {
        return KeyEnd.newBuilder()
                .setSeparator(separator)
                .setFields((int) fields)
                .setReplacement(replacement)
                .build();
    }
}
