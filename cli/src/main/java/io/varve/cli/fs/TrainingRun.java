package io.varve.cli.fs;

import io.varve.protocol.identity.LocalUsers;
import java.io.InputStream;
import java.io.OutputStream;
import java.util.List;

/** Runs the everyday commands once, in a scratch cluster, so that the build can archive the classes that they load. */
final class TrainingRun {
    private TrainingRun() {}

    /** Takes a local folder that holds a file named "sample". */
    static int run(String local) {
        Console console =
                new Console(InputStream.nullInputStream(), OutputStream.nullOutputStream(), System.err, false);
        for (List<String> command : List.of(
                List.of("-mkdir", "-p", "a/b"),
                List.of("-put", local + "/sample", "/user"),
                List.of("-put", "-", "a/empty"),
                List.of("-ls", "/user", "a/*"),
                List.of("-cat", "/user/sample"),
                List.of("-get", "/user/sample", local + "/copy"),
                List.of("-test", "-e", "a"),
                List.of("-du", "-h", "/"),
                List.of("-mv", "a/b", "c"),
                List.of("-rm", "-r", "a"),
                List.of("-rm", "-r", "-skipTrash", "c"))) {
            if (FsCommand.run(command, LocalUsers.self(), console) != 0) {
                return 1;
            }
        }
        return 0;
    }
}
