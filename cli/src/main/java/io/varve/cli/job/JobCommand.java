package io.varve.cli.job;

import io.varve.cli.common.ConfOption;
import io.varve.cli.hadoop.JarCommand;
import io.varve.client.api.VarveClient;
import io.varve.compute.api.JobClient;
import io.varve.compute.wire.JobStatus;
import io.varve.protocol.config.Config;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.io.IOException;
import java.time.Duration;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Parameters;

@Command(
        description = "Run map/reduce jobs beside the data, and look at them.",
        subcommands = {StreamCommand.class, JarCommand.class})
public final class JobCommand {
    private interface Action {
        void run(JobClient jobs) throws IOException;
    }

    @Command(name = "list", description = "List your running and recent jobs; as root, everyone's.")
    void list(@Mixin ConfOption conf) throws IOException {
        run(conf, jobs -> System.out.print(JobText.table(jobs.list())));
    }

    @Command(name = "status", description = "Show a job's state, progress and counters.")
    void status(@Mixin ConfOption conf, @Parameters(paramLabel = "JOB") String id) throws IOException {
        run(conf, jobs -> System.out.print(JobText.details(jobs.status(id, Duration.ZERO))));
    }

    @Command(name = "logs", description = "Show what a job's tasks wrote to stderr, and why attempts failed.")
    void logs(@Mixin ConfOption conf, @Parameters(paramLabel = "JOB") String id) throws IOException {
        run(conf, jobs -> System.out.print(JobText.logs(jobs.logs(id))));
    }

    @Command(name = "kill", description = "End a job, leaving no output.")
    void kill(@Mixin ConfOption conf, @Parameters(paramLabel = "JOB") String id) throws IOException {
        run(conf, jobs -> {
            JobStatus status = jobs.kill(id);
            if (status.getState() != JobStatus.State.KILLED) {
                throw FsException.of(Code.EINVAL, "%s has already %s.", id, JobText.state(status));
            }
        });
    }

    private static void run(ConfOption conf, Action action) throws IOException {
        Config config = conf.load();
        try (VarveClient client = VarveClient.connect(config);
                JobClient jobs = new JobClient(config, client)) {
            action.run(jobs);
        }
    }
}
