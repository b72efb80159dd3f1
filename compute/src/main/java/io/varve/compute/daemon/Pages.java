package io.varve.compute.daemon;

import com.google.protobuf.MessageLite;
import java.util.ArrayList;
import java.util.List;

/** Shares out messages that together could be too large for one call. */
final class Pages {
    private Pages() {}

    /** There is at least one page. Each exceeds the size by less than its last message. */
    static <T extends MessageLite> List<List<T>> of(Iterable<T> messages, int pageBytes) {
        List<List<T>> pages = new ArrayList<>(List.of(new ArrayList<>()));
        long bytes = 0;
        for (T message : messages) {
            if (bytes >= pageBytes) {
                pages.add(new ArrayList<>());
                bytes = 0;
            }
            pages.get(pages.size() - 1).add(message);
            bytes += message.getSerializedSize();
        }
        return pages;
    }
}
