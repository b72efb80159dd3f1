package io.varve.cli.manual;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.Callable;
import picocli.AutoComplete;
import picocli.CommandLine.Command;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;

@Command(hidden = true, description = "Write the man pages and the bash completion, as 'make install' does.")
public final class ManualCommand implements Callable<Integer> {
    @Parameters(paramLabel = "DIR", description = "Such as /usr/share.")
    private Path share = Path.of("");

    @Spec
    private CommandSpec spec = CommandSpec.create();

    @Override
    public Integer call() throws IOException {
        CommandSpec top = spec.root();
        Path pages = Files.createDirectories(share.resolve("man/man1"));
        Files.writeString(pages.resolve("varve.1"), ManPage.ofTop(top));
        for (CommandSpec command : ManPage.subcommands(top)) {
            Files.writeString(pages.resolve(command.qualifiedName("-") + ".1"), ManPage.of(command));
        }
        Files.writeString(
                Files.createDirectories(share.resolve("bash-completion/completions"))
                        .resolve("varve"),
                AutoComplete.bash("varve", top.commandLine()));
        return 0;
    }
}
