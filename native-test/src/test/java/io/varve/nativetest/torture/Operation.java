package io.varve.nativetest.torture;

import com.google.common.base.Splitter;
import java.util.List;

/**
 * One call that a client made, timed on the machine's monotonic clock.
 *
 * @param lane the client's name, a slash, and the thread's job
 * @param key what it acted on; operations on different keys do not affect each other
 * @param result its result. A failure starts with "!" if it changed nothing, and with "?" if it may have taken effect
 */
record Operation(String lane, String key, Verb verb, String name, String value, long start, long end, String result) {
    static final String OK = "ok";
    /** Stands for an absent name, an unwritten block, or an argument that the verb does not take. */
    static final String NONE = "-";

    static final String DIED = "?DIED";

    enum Verb {
        CREATE,
        REMOVE,
        /** The value is the new name. */
        RENAME,
        PUT,
        GET,
        LIST,
        /** Answers with the offset. */
        APPEND,
        /** Answers with the record at the offset that is given as the name. */
        READ;

        boolean changes() {
            return this != GET && this != LIST && this != READ;
        }
    }

    String client() {
        return lane.substring(0, lane.indexOf('/'));
    }

    boolean isIndeterminate() {
        return result.startsWith("?");
    }

    boolean failed() {
        return isIndeterminate() || result.startsWith("!");
    }

    boolean writesData() {
        return verb == Verb.APPEND || verb == Verb.PUT;
    }

    Operation ending(long nanos, String answer) {
        return new Operation(lane, key, verb, name, value, start, nanos, answer);
    }

    String toLine() {
        return String.join(" ", lane, key, verb.name(), name, value, "" + start, "" + end, result);
    }

    static Operation parse(String line) {
        List<String> words = Splitter.on(' ').splitToList(line);
        return new Operation(
                words.get(0),
                words.get(1),
                Verb.valueOf(words.get(2)),
                words.get(3),
                words.get(4),
                Long.parseLong(words.get(5)),
                Long.parseLong(words.get(6)),
                words.get(7));
    }
}
