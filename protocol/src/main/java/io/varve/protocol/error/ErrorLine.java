package io.varve.protocol.error;

import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The one line on stderr with which a command or a daemon reports its failure. */
public final class ErrorLine {
    public static final String PREFIX = "varve: ";
    private static final Pattern CONTROL = Pattern.compile("\\p{Cc}");

    private ErrorLine() {}

    /** Escapes control characters, which a file's name may contain, so that the message stays on one line. */
    public static void print(String sentence) {
        System.err.println(PREFIX + printable(sentence.strip()));
    }

    public static String printable(String text) {
        return CONTROL.matcher(text)
                .replaceAll(match -> Matcher.quoteReplacement(
                        "\\x%02x".formatted((int) match.group().charAt(0))));
    }
}
