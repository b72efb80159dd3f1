package io.varve.nativetest.shell;

import com.google.common.base.Splitter;
import com.google.protobuf.ByteString;
import io.varve.cli.fs.Console;
import io.varve.cli.fs.FsCommand;
import io.varve.nativetest.harness.LocalCluster;
import io.varve.nativetest.harness.Result;
import io.varve.protocol.identity.LocalUsers;
import io.varve.protocol.wire.Caller;
import java.io.InputStream;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** {@code varve fs} in this JVM, which is far quicker than starting one for each command. */
record Fs(Path conf, Caller caller) {
    static Fs of(LocalCluster cluster) {
        return new Fs(cluster.conf(), LocalUsers.self());
    }

    Fs as(int uid) {
        return new Fs(conf, Caller.newBuilder().setUid(uid).setGid(uid).build());
    }

    /** The line is split into arguments at spaces. */
    Result run(String line) {
        return run(line, InputStream.nullInputStream());
    }

    String ok(String line) {
        return run(line).ok().text();
    }

    Result run(String line, InputStream input) {
        List<String> arguments = new ArrayList<>(List.of("--conf", conf.toString()));
        arguments.addAll(Splitter.on(' ').splitToList(line));
        ByteString.Output out = ByteString.newOutput();
        ByteString.Output err = ByteString.newOutput();
        int exitCode = FsCommand.run(
                arguments, caller, new Console(input, out, new PrintStream(err, true, StandardCharsets.UTF_8), false));
        return new Result(line, exitCode, out.toByteString(), err.toByteString().toStringUtf8());
    }
}
