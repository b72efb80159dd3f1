package io.varve.client.check;

/**
 * A file's health, judged by its weakest range, which has {@code good} of the {@code wanted} copies or parts.
 *
 * @param parity how many of those may be missing, if they are parts of a coded chunk; otherwise zero
 */
public record Finding(Kind kind, int good, int wanted, int parity) {
    static final Finding WHOLE = new Finding(Kind.WHOLE, 0, 0, 0);
    static final Finding VANISHED = new Finding(Kind.VANISHED, 0, 0, 0);
    static final Finding DENIED = new Finding(Kind.DENIED, 0, 0, 0);

    public enum Kind {
        WHOLE,
        AT_RISK,
        LOST,
        VANISHED,
        DENIED
    }

    static Finding ofCopies(int good, int wanted) {
        return good >= wanted && good > 0 ? WHOLE : new Finding(good == 0 ? Kind.LOST : Kind.AT_RISK, good, wanted, 0);
    }

    Finding orWorse(Finding other) {
        return kind == Kind.WHOLE || (other.kind != Kind.WHOLE && other.lossesToGo() < lossesToGo()) ? other : this;
    }

    /** A part that can be read bears no loss once too many of the others have gone. */
    private int lossesToGo() {
        return kind == Kind.LOST ? 0 : parity == 0 ? good : Math.max(1, parity + 1 - (wanted - good));
    }

    public String describe() {
        return kind == Kind.DENIED
                ? "not checked (permission denied)"
                : "%s (%d of %d %s)"
                        .formatted(
                                kind == Kind.LOST ? "lost" : "at risk", good, wanted, parity == 0 ? "copies" : "parts");
    }
}
