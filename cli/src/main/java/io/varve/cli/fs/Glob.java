package io.varve.cli.fs;

import com.google.protobuf.ByteString;
import io.varve.protocol.os.EscapedText;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.regex.Pattern;
import java.util.regex.PatternSyntaxException;

/** Hadoop's pattern for one name: {@code * ? [a-c] [^a] [!a] \c}. Braces are expanded before a path is split. */
public final class Glob {
    private static final int MAX_ALTERNATIVES = 100_000;

    private final Pattern overText;
    /** For names that are not UTF-8, in which each byte is a character. */
    private final Pattern overBytes;

    public Glob(ByteString pattern) throws IOException {
        overText = compile(EscapedText.text(pattern));
        overBytes = compile(pattern.toString(StandardCharsets.ISO_8859_1));
    }

    public boolean matches(ByteString name) {
        return name.isValidUtf8()
                ? overText.matcher(name.toStringUtf8()).matches()
                : overBytes.matcher(name.toString(StandardCharsets.ISO_8859_1)).matches();
    }

    public static boolean hasWildcard(String pattern) {
        return indexOfAny(pattern, "*?[", 0) >= 0;
    }

    public static String unescape(String pattern) {
        return pattern.indexOf('\\') < 0 ? pattern : pattern.replaceAll("(?s)\\\\(.)", "$1");
    }

    /** Every choice among the {@code {a,b}} groups, which may be nested and may hold slashes. */
    public static List<String> alternatives(String pattern) throws IOException {
        List<String> done = new ArrayList<>();
        Deque<String> open = new ArrayDeque<>(List.of(pattern));
        while (!open.isEmpty()) {
            String next = open.pop();
            int start = indexOfAny(next, "{", 0);
            if (start < 0) {
                done.add(next);
                continue;
            }
            List<String> choices = new ArrayList<>();
            int at = start;
            for (int depth = 1, from = start + 1; depth > 0; ) {
                at = indexOfAny(next, "{,}", at + 1);
                if (at < 0) {
                    throw illegal("Unclosed group", pattern);
                }
                char found = next.charAt(at);
                if (depth == 1 && found != '{') {
                    choices.add(next.substring(from, at));
                    from = at + 1;
                }
                depth += found == '{' ? 1 : found == '}' ? -1 : 0;
            }
            for (String choice : choices) {
                open.push(next.substring(0, start) + choice + next.substring(at + 1));
            }
            if (done.size() + open.size() > MAX_ALTERNATIVES) {
                throw illegal("More than " + MAX_ALTERNATIVES + " alternatives", pattern);
            }
        }
        return done;
    }

    private static int indexOfAny(String pattern, String wanted, int from) {
        for (int at = from; at < pattern.length(); at += pattern.charAt(at) == '\\' ? 2 : 1) {
            if (wanted.indexOf(pattern.charAt(at)) >= 0) {
                return at;
            }
        }
        return -1;
    }

    private static Pattern compile(String pattern) throws IOException {
        int[] points = pattern.codePoints().toArray();
        // The text between stars is an atomic group, so that matching never backtracks across stars and cannot take
        // exponential time.
        StringBuilder regex = new StringBuilder("(?>");
        boolean inSet = false;
        for (int at = 0; at < points.length; at++) {
            int point = points[at];
            if (point == '\\' && at + 1 < points.length) {
                regex.append(literal(points[++at]));
            } else if (inSet) {
                inSet = point != ']';
                regex.append(point == ']' || point == '-' ? Character.toString(point) : literal(point));
            } else if (point == '[') {
                inSet = true;
                boolean negated = at + 1 < points.length && (points[at + 1] == '^' || points[at + 1] == '!');
                regex.append(negated ? "[^" : "[");
                at += negated ? 1 : 0;
            } else {
                regex.append(point == '*' ? ")(?>.*?" : point == '?' ? "." : literal(point));
            }
        }
        try {
            return Pattern.compile(regex + "\\z)", Pattern.DOTALL);
        } catch (PatternSyntaxException e) {
            throw illegal(e.getDescription(), pattern);
        }
    }

    private static String literal(int point) {
        return "\\x{" + Integer.toHexString(point) + "}";
    }

    private static IOException illegal(String why, String pattern) {
        return new IOException("Illegal file pattern: " + why + " in `" + pattern + "'");
    }
}
