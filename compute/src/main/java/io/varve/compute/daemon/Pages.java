package io.varve.compute.daemon;

import com.google.protobuf.MessageLite;
import java.util.ArrayList;
import java.util.List;

/** Divides a list of messages into pages that each fit in one call. */
final class Pages {
    private Pages() {}

    /**
     * Returns at least one page. A page is closed once it reaches the size, so it can exceed that by part of one
     * message.
     */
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
