package io.varve.cli.fs;

import io.varve.protocol.meta.Modes;
import java.io.IOException;
import java.util.Objects;
import java.util.stream.Collectors;

/** What a copy keeps of its original, in the letters of {@code -cp -ptopax}: times, owner, permissions, ACLs, xattrs. */
record Preserved(String letters) {
    static final Preserved NOTHING = new Preserved("");

    private static final int SET_ID = Modes.SET_UID | Modes.SET_GID;

    static Preserved of(Flags flags) {
        return new Preserved(flags.options().stream()
                .filter(option -> option.startsWith("p"))
                .map(option -> option.equals("p") ? "top" : option.substring(1))
                .collect(Collectors.joining()));
    }

    boolean anything() {
        return !letters.isEmpty();
    }

    /** An ACL includes them. */
    boolean permissions() {
        return has('p') || has('a');
    }

    /** Returns false if the copy had to go without a set-uid or set-gid bit. */
    boolean apply(Place original, Place copy) throws IOException {
        Place.Facts facts = Objects.requireNonNull(original.facts());
        // The owner comes first, since changing it clears set-id bits.
        if (has('o')) {
            copy.setOwner(facts.uid(), facts.gid());
        }
        if (original instanceof Item from && copy instanceof Item to && (has('x') || has('a'))) {
            to.takeXattrs(from, has('x'), has('a'));
        }
        // Java opens a local file to set its times, which the permissions may forbid.
        if (has('t')) {
            copy.setTimes(facts.atimeNanos(), facts.mtimeNanos());
        }
        return !permissions() || Modes.isSymlink(facts.mode()) || setPermissions(facts, copy);
    }

    private static boolean setPermissions(Place.Facts original, Place copy) throws IOException {
        int wanted = original.mode() & Modes.PERMISSIONS;
        int unsafe = 0;
        if ((wanted & SET_ID) != 0 && !Modes.isDirectory(original.mode())) {
            // A program with another owner or group would lend out rights that the original does not.
            Place.Facts made = present(copy);
            unsafe = (made.uid() == original.uid() ? 0 : Modes.SET_UID)
                    | (made.gid() == original.gid() ? 0 : Modes.SET_GID);
        }
        copy.setPermissions(wanted & ~unsafe);
        return (wanted & SET_ID) == 0 || (present(copy).mode() & SET_ID) == (wanted & SET_ID);
    }

    private static Place.Facts present(Place place) throws IOException {
        Place.Facts facts = place.lookAgain().facts();
        if (facts == null) {
            throw new PathFailure(place, PathFailure.ABSENT);
        }
        return facts;
    }

    private boolean has(char letter) {
        return letters.indexOf(letter) >= 0;
    }
}
