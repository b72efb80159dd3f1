package io.varve.cli.inspect;

/** A file's health, judged by its weakest range, which has {@code good} of the {@code wanted} copies. */
record Finding(Kind kind, int good, int wanted) {
    static final Finding WHOLE = new Finding(Kind.WHOLE, 0, 0);
    static final Finding VANISHED = new Finding(Kind.VANISHED, 0, 0);
    static final Finding DENIED = new Finding(Kind.DENIED, 0, 0);

    enum Kind {
        WHOLE,
        AT_RISK,
        LOST,
        VANISHED,
        DENIED
    }

    static Finding ofCopies(int good, int wanted) {
        return good >= wanted && good > 0 ? WHOLE : new Finding(good == 0 ? Kind.LOST : Kind.AT_RISK, good, wanted);
    }

    Finding orWorse(Finding other) {
        return kind == Kind.WHOLE || (other.kind != Kind.WHOLE && other.good < good) ? other : this;
    }

    String describe() {
        return kind == Kind.DENIED
                ? "not checked (permission denied)"
                : "%s (%d of %d copies)".formatted(kind == Kind.LOST ? "lost" : "at risk", good, wanted);
    }
}
