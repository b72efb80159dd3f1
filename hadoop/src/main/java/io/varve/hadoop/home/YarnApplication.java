package io.varve.hadoop.home;

import io.varve.hadoop.submit.Submitter;
import java.util.Collections;
import java.util.List;
import java.util.Set;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.client.api.YarnClient;
import org.apache.hadoop.yarn.client.cli.ApplicationCLI;

/** {@code yarn application}: Hadoop's own command, with Varve's jobs as its applications. */
final class YarnApplication extends HomeTool {
    private static final Set<String> ACTIONS = Set.of("-list", "-status", "-kill");
    private static final Set<String> FILTERS = Set.of("-appStates", "-appTypes", "-appTags");

    @Override
    String usage() {
        return "-list [-appStates STATES] [-appTypes TYPES] | -status APPLICATION | -kill APPLICATION...";
    }

    @Override
    int run(List<String> arguments) throws Exception {
        arguments.replaceAll(word -> word.replaceFirst("^--", "-"));
        refuseTheRest(arguments.stream()
                .filter(word -> word.startsWith("-") && !ACTIONS.contains(word) && !FILTERS.contains(word))
                .toList());
        if (Collections.disjoint(arguments, ACTIONS)) {
            throw misuse();
        } else if (arguments.size() == 2 && arguments.get(0).equals("-status")) {
            // Hadoop would take a malformed id for the name of a YARN service.
            ApplicationId.fromString(arguments.get(1));
        }
        Applications applications = new Applications(Submitter.of(getConf()).jobs);
        ApplicationCLI command = new ApplicationCLI() {
            @Override
            protected YarnClient createYarnClient() {
                return applications;
            }
        };
        command.setConf(getConf());
        command.setSysOutPrintStream(System.out);
        command.setSysErrPrintStream(System.err);
        arguments.add(0, ApplicationCLI.APPLICATION);
        return command.run(ApplicationCLI.preProcessArgs(arguments.toArray(String[]::new)));
    }
}
