package io.varve.hadoop.submit;

import io.varve.compute.codec.FileType;
import io.varve.compute.input.InputNames;
import io.varve.compute.wire.Codec;
import java.io.IOException;
import java.io.InputStream;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Pattern;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.compress.CompressionCodecFactory;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.lib.input.CombineFileSplit;
import org.apache.hadoop.mapreduce.lib.input.FileSplit;

/**
 * Refuses input that is binary, or compressed without a codec's extension, which Hadoop's text formats would silently
 * read as lines.
 */
final class TextInputs {
    private static final Pattern TEXT_FORMATS =
            Pattern.compile("org\\.apache\\.hadoop\\.[a-z.]+\\.(Text|KeyValueText|CombineText|NLine)InputFormat");

    private final JobConf conf;
    private final boolean readsLines;
    private final Set<Path> files = new HashSet<>();

    TextInputs(JobConf conf) {
        this.conf = conf;
        String format = conf.getTrimmed(
                conf.getUseNewMapper() ? MRJobConfig.INPUT_FORMAT_CLASS_ATTR : "mapred.input.format.class");
        readsLines = format == null || TEXT_FORMATS.matcher(format).matches();
    }

    void add(Object split) {
        if (split instanceof FileSplit file) {
            files.add(file.getPath());
        } else if (split instanceof org.apache.hadoop.mapred.FileSplit file) {
            files.add(file.getPath());
        } else if (split instanceof CombineFileSplit combined) {
            files.addAll(List.of(combined.getPaths()));
        }
    }

    void check() throws IOException {
        if (readsLines) {
            CompressionCodecFactory codecs = new CompressionCodecFactory(conf);
            for (Path file : files) {
                // A file with a codec needs no check, since the codec fails on data in another format.
                if (codecs.getCodec(file) == null) {
                    requireText(file);
                }
            }
        }
    }

    private void requireText(Path file) throws IOException {
        byte[] start;
        try (InputStream in = file.getFileSystem(conf).open(file)) {
            start = in.readNBytes(FileType.START_BYTES);
        }
        Optional<String> found = FileType.of(start).map(FileType::description);
        if (FileType.mayBeHadoopBlocks(start) && InputNames.blockCodecOf(file.getName()) != Codec.PLAIN) {
            found = Optional.of("compressed");
        }
        if (found.isPresent()) {
            throw new IOException(("The input %s is %s, which the job's input format would read as text. Hadoop decodes"
                            + " a file only if its name ends in a codec's extension, such as .gz.")
                    .formatted(SplitNames.shown(file), found.get()));
        }
    }
}
