package io.varve.cli.manual;

import java.util.List;
import java.util.Locale;
import picocli.CommandLine;
import picocli.CommandLine.Help;
import picocli.CommandLine.Model.ArgSpec;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Model.OptionSpec;

/** A command's help, in roff. */
final class ManPage {
    private final StringBuilder roff = new StringBuilder();

    private ManPage(CommandSpec command) {
        String name = command.qualifiedName("-");
        roff.append(".TH \"%s\" 1 \"\" \"%s\" \"Varve\"\n.SH NAME\n"
                .formatted(name.toUpperCase(Locale.ROOT), command.root().version()[0]));
        text(name + " - " + summary(command));
    }

    static String ofTop(CommandSpec top) {
        ManPage page = new ManPage(top);
        page.roff.append(".SH SYNOPSIS\n.B varve\n.I COMMAND\n[\\fIARGUMENTS\\fP]\n.SH COMMANDS\n");
        subcommands(top).forEach(command -> page.item(command.qualifiedName("-") + "(1)", summary(command)));
        page.roff.append(".SH ENVIRONMENT\n");
        page.item("VARVE_CONF", "The configuration, when --conf is not given.");
        page.item("JAVA_HOME", "The Java to use, 17 or later.");
        page.item("VARVE_JAVA_OPTS", "JVM flags, which win over the built-in ones.");
        page.roff.append(".SH FILES\n");
        page.item("~/.config/varve/varve.conf, /etc/varve/varve.conf", "The configuration; the first that exists.");
        page.item("/usr/share/doc/varve/docs", "The manual. deploy.md sets up a cluster; cli.md has every setting.");
        page.roff.append(".SH \"SEE ALSO\"\n.BR mount.varve (8)\n");
        return page.roff.toString();
    }

    static String of(CommandSpec command) {
        ManPage page = new ManPage(command);
        page.roff.append(".SH DESCRIPTION\n");
        page.describe(command);
        page.roff.append(".SH \"SEE ALSO\"\n.BR varve (1)\n");
        return page.roff.toString();
    }

    static List<CommandSpec> subcommands(CommandSpec command) {
        return command.subcommands().values().stream()
                .map(CommandLine::getCommandSpec)
                .filter(each -> !each.usageMessage().hidden())
                .distinct()
                .toList();
    }

    private void describe(CommandSpec command) {
        roff.append(".PP\n.B\n");
        text(new Help(command, Help.defaultColorScheme(Help.Ansi.OFF))
                .synopsis(0)
                .strip()
                .replaceAll("\\s+", " "));
        roff.append(".PP\n");
        text(String.join(" ", command.usageMessage().description()));
        for (ArgSpec argument : command.args()) {
            if (argument.hidden()
                    || (argument instanceof OptionSpec option && (option.usageHelp() || option.versionHelp()))) {
                continue;
            }
            String names = argument instanceof OptionSpec option ? String.join(", ", option.names()) + " " : "";
            item(
                    names + (argument.arity().max() > 0 ? argument.paramLabel() : ""),
                    String.join(" ", argument.description()));
        }
        for (CommandSpec below : subcommands(command)) {
            roff.append(".SS\n");
            text(below.qualifiedName());
            describe(below);
        }
    }

    private void item(String term, String meaning) {
        roff.append(".TP\n.B\n");
        text(term);
        text(meaning);
    }

    /** The leading escape stops roff from reading a line that starts with a dot or a quote as a command. */
    private void text(String words) {
        roff.append("\\&")
                .append(words.replace("%n", " ")
                        .replaceAll("\\s+", " ")
                        .strip()
                        .replace("\\", "\\e")
                        .replace("-", "\\-")
                        .replace("'", "\\(aq")
                        .replace("~", "\\(ti"))
                .append('\n');
    }

    private static String summary(CommandSpec command) {
        String[] description = command.usageMessage().description();
        return description.length == 0 ? "" : description[0];
    }
}
