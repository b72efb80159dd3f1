package io.varve.cli.job;

import com.google.protobuf.ByteString;
import io.varve.cli.common.Arguments;
import io.varve.cli.common.ConfOption;
import io.varve.client.api.VarveClient;
import io.varve.compute.api.JobClient;
import io.varve.compute.stream.KeySample;
import io.varve.compute.wire.JobSpec;
import io.varve.compute.wire.Streaming;
import io.varve.protocol.config.Config;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.io.IOException;
import java.util.Objects;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;

@Command(
        name = "stream",
        description = "Run shell commands as mapper and reducer, with Hadoop streaming's flags.",
        footer = {
            "",
            "A word count:",
            "  varve job stream -input /books -output /counts \\",
            "      -mapper \"grep -oE '[A-Za-z]+'\" -reducer 'uniq -c'"
        })
final class StreamCommand implements Callable<Integer> {
    @Mixin
    private StreamFlags flags = new StreamFlags();

    @Mixin
    private ConfOption conf = new ConfOption();

    @Override
    public Integer call() throws IOException {
        JobProperties properties = new JobProperties(flags.properties);
        boolean needsHadoop = HadoopHandover.isNeeded(flags, properties);
        Config config = conf.load();
        try (VarveClient client = VarveClient.connect(config);
                JobClient jobs = new JobClient(config, client)) {
            JobPaths paths = new JobPaths(config, client.files());
            if (needsHadoop) {
                return HadoopHandover.run(config, flags, paths, client.files());
            }
            JobSpec.Builder job = describe(properties);
            Shipment shipment = ship(new Shipment(job, client.files(), paths));
            properties.refuseUnread();
            job.addAllInputs(paths.inputs(flags.inputs))
                    .setOutput(paths.resolve(flags.output).toBytes());
            return run(jobs, job, shipment);
        }
    }

    private int run(JobClient jobs, JobSpec.Builder job, Shipment shipment) throws IOException {
        if (flags.totalOrder && job.getReduces() > 1) {
            ByteString.Output sample = ByteString.newOutput();
            int exitCode = new JobRun(jobs, jobs.prepare(KeySample.jobFor(job)), shipment.contents()).collect(sample);
            if (exitCode != 0) {
                return exitCode;
            }
            job.getStreamingBuilder()
                    .addAllBoundaries(KeySample.boundaries(sample.toByteString().newInput(), job.getReduces()));
        }
        JobRun run = new JobRun(jobs, jobs.prepare(job), shipment.contents());
        return flags.background ? run.leaveRunning() : run.toEnd();
    }

    private JobSpec.Builder describe(JobProperties properties) throws FsException {
        long reduces = properties.number(JobProperties.REDUCES, 0, 9, 1);
        JobSpec.Builder job = JobSpec.newBuilder()
                .setName(JobText.nameFor(Objects.toString(flags.mapper, "sort")))
                .setReduces("NONE".equals(flags.reducer) ? 0 : flags.reduces != null ? flags.reduces : (int) reduces)
                .setLazyOutput(flags.lazyOutput);
        properties.applyTo(job);
        boolean aggregate = "aggregate".equalsIgnoreCase(flags.reducer);
        Streaming.Builder commands = job.getStreamingBuilder()
                .setMapper(command(flags.mapper))
                .setCombiner(command(aggregate ? null : flags.combiner))
                .setReducer(command(aggregate || "NONE".equals(flags.reducer) ? null : flags.reducer))
                .setAggregate(aggregate)
                .setIgnoreExitStatus(!properties.flag("stream.non.zero.exit.is.failure", true))
                .putEnvironment("mapreduce_job_user_name", Arguments.bytes(System.getProperty("user.name")))
                .putAllEnvironment(properties.asVariables());
        flags.variables.forEach((name, value) -> commands.putEnvironment(name, Arguments.bytes(value)));
        boolean header = properties.flag(JobProperties.HEADER, false);
        job.getSplittingBuilder().setHeader(header).setCombine(properties.flag("varve.input.combine", true));
        // A mapper may ask for its file's name or skip its header, unless it is known not to.
        commands.setPerFile(header
                || (!commands.getMapper().isEmpty()
                        && !"cat".equals(flags.mapper)
                        && !StockClasses.shortName(flags.inputFormat).equals("CombineTextInputFormat")));
        RecordFormats formats = new RecordFormats(properties, job);
        formats.input(StockClasses.shortName(flags.inputFormat));
        formats.separators();
        formats.keyFields(StockClasses.shortName(flags.partitioner));
        formats.output(StockClasses.shortName(flags.outputFormat));
        if (flags.totalOrder && (job.getReduces() == 0 || commands.hasPartition() || flags.partitioner != null)) {
            throw FsException.of(Code.EINVAL, "-totalOrder needs reduce tasks, and takes the place of a partitioner.");
        }
        return job;
    }

    private Shipment ship(Shipment shipment) throws IOException {
        for (String file : flags.files) {
            shipment.addNamed(file, false);
        }
        for (String file : flags.singleFiles) {
            shipment.addFile(file);
        }
        for (String archive : flags.archives) {
            shipment.addNamed(archive, true);
        }
        return shipment;
    }

    private static ByteString command(@Nullable String given) throws FsException {
        return given == null || StockClasses.IDENTITIES.contains(StockClasses.shortName(given))
                ? ByteString.EMPTY
                : JobText.command(given);
    }
}
