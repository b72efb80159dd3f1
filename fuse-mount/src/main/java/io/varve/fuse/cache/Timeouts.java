package io.varve.fuse.cache;

import java.time.Duration;

/** How long the kernel may keep an answer's attributes and name. */
public record Timeouts(Duration attributes, Duration name) {
    public static final Timeouts NONE = new Timeouts(Duration.ZERO, Duration.ZERO);
}
