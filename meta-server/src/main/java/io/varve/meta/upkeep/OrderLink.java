package io.varve.meta.upkeep;

import io.varve.protocol.wire.CopyList;
import io.varve.protocol.wire.Order;
import java.util.concurrent.CompletableFuture;

/** Sends orders to one chunk server. An order that gets no answer closes the link, which cancels the order. */
public interface OrderLink {
    /** The list is empty for every order but the one that asks for it. */
    CompletableFuture<CopyList> send(Order order);

    boolean isOpen();

    void close();
}
