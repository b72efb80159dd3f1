package io.varve.cli.job;

import io.varve.protocol.config.Config;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.io.IOException;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A streaming job that needs Java classes goes to Hadoop's own streaming jar, as a job jar. */
final class HadoopHandover {
    private HadoopHandover() {}

    /** Refuses a class that Hadoop could not find either. */
    static boolean isNeeded(StreamFlags flags, JobProperties properties) throws FsException {
        if (!flags.libraries.isEmpty() || flags.io != null || flags.inputReader != null) {
            return true;
        }
        return isOther("-inputformat", flags.inputFormat, StockClasses.INPUT_FORMATS)
                || isOther("-outputformat", flags.outputFormat, StockClasses.OUTPUT_FORMATS)
                || isOther("-partitioner", flags.partitioner, StockClasses.PARTITIONERS)
                || isOther("The comparator", properties.find(JobProperties.COMPARATOR), StockClasses.COMPARATORS)
                || isOther("The codec", properties.find(JobProperties.CODEC), StockClasses.CODECS.keySet())
                || Stream.of(flags.mapper, flags.combiner, flags.reducer)
                        .anyMatch(command -> command != null
                                && StockClasses.isHadoops(command)
                                && !StockClasses.IDENTITIES.contains(StockClasses.shortName(command)));
    }

    /** Returns the command's exit code. */
    static int run(Config config, StreamFlags flags, JobPaths paths) throws IOException {
        if (flags.totalOrder) {
            throw FsException.of(Code.EOPNOTSUPP, "-totalOrder cannot be used in a job that needs Java classes.");
        }
        throw FsException.of(
                Code.EOPNOTSUPP, "This job needs Java classes; run Hadoop's streaming jar with 'varve job jar'.");
    }

    private static boolean isOther(String role, @Nullable String name, Set<String> stock) throws FsException {
        if (name == null || stock.contains(StockClasses.shortName(name))) {
            return false;
        } else if (StockClasses.isHadoops(name) || name.matches("SequenceFile(AsText)?InputFormat|AutoInputFormat")) {
            return true;
        }
        throw FsException.of(
                Code.EOPNOTSUPP, "%s %s is not one of Hadoop's classes; give its jar with -libjars.", role, name);
    }
}
