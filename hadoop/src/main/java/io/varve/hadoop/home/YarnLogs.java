package io.varve.hadoop.home;

import com.google.common.base.Splitter;
import io.varve.compute.api.JobClient;
import io.varve.compute.wire.AttemptLog;
import io.varve.compute.wire.JobRecord;
import io.varve.hadoop.submit.Submitter;
import io.varve.protocol.error.ErrorLine;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Objects;
import java.util.stream.Collectors;
import org.apache.hadoop.util.StringUtils;
import org.apache.hadoop.yarn.api.records.ApplicationAttemptId;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.ContainerId;

/** {@code yarn logs}. Each attempt whose log was kept is a container, and its syslog says how it ended. */
final class YarnLogs extends HomeTool {
    @Override
    String usage() {
        return "-applicationId APPLICATION [-containerId CONTAINER] [-log_files stderr,syslog]";
    }

    @Override
    int run(List<String> arguments) throws IOException {
        arguments.replaceAll(word -> word.replaceFirst("^--", "-").replaceFirst("^-logFiles$", "-log_files"));
        String given = StringUtils.popOptionWithArgument("-applicationId", arguments);
        String container = StringUtils.popOptionWithArgument("-containerId", arguments);
        List<String> types = Splitter.on(',')
                .splitToList(
                        Objects.requireNonNullElse(StringUtils.popOptionWithArgument("-log_files", arguments), "ALL"));
        // The id is enough to find the job.
        StringUtils.popOptionWithArgument("-appOwner", arguments);
        refuseTheRest(arguments);
        if (given == null) {
            throw misuse();
        }
        ApplicationId id = ApplicationId.fromString(given);
        JobClient jobs = Submitter.of(getConf()).jobs;
        if (Applications.find(jobs, Applications.jobOf(id)) == null) {
            System.err.println("Can not find the logs for the application: " + given);
            return FAILURE;
        }
        JobRecord record = jobs.logs(Applications.jobOf(id));
        boolean found = container == null;
        for (int index = 0; index < record.getLogsCount(); index++) {
            String name = ContainerId.newContainerId(ApplicationAttemptId.newInstance(id, 1), index + 1L)
                    .toString();
            if (container == null || container.equals(name)) {
                print(name, record.getLogs(index), types);
                found = true;
            }
        }
        if (!found) {
            throw new IOException("Unable to get logs for this container: " + container);
        } else if (record.getLogsLeftOut() > 0) {
            ErrorLine.print("Attempts whose logs were not kept: " + record.getLogsLeftOut() + ".");
        }
        return 0;
    }

    private static void print(String container, AttemptLog log, List<String> types) {
        String heading = ErrorLine.printable(
                "Container: " + container + " on " + log.getAttempt().replaceFirst("(?s).* on ", ""));
        for (String type : List.of("stderr", "syslog")) {
            if (types.contains("ALL") || types.contains(type)) {
                String text = type.equals("stderr")
                        ? log.getStderr().toStringUtf8()
                        : log.getAttempt() + ": " + log.getOutcome() + "\n" + log.getTrace();
                String contents = text.lines()
                        .map(line -> Splitter.on('\t')
                                .splitToStream(line)
                                .map(ErrorLine::printable)
                                .collect(Collectors.joining("\t", "", "\n")))
                        .collect(Collectors.joining());
                System.out.println(heading + "\n" + "=".repeat(heading.length())
                        + "\nLogType:" + type
                        + "\nLogLength:" + contents.getBytes(StandardCharsets.UTF_8).length
                        + "\nLogContents:\n" + contents
                        + "\nEnd of LogType:" + type + "\n");
            }
        }
    }
}
