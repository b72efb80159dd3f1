package io.varve.web.http;

import com.google.errorprone.annotations.FormatMethod;
import java.io.IOException;

/** A request that is turned down, with its status and one sentence. */
public final class Refusal extends IOException {
    private static final long serialVersionUID = 1;

    private final int status;

    @FormatMethod
    public Refusal(int status, String format, Object... arguments) {
        super(format.formatted(arguments));
        this.status = status;
    }

    public int status() {
        return status;
    }
}
