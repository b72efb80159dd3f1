package io.varve.client.check;

import com.google.common.collect.RangeSet;
import io.varve.client.api.VarveClient;
import io.varve.client.api.VarveFile;
import io.varve.client.api.VarveFs;
import io.varve.client.model.Access;
import io.varve.client.model.Stat;
import io.varve.protocol.chunk.Ranges;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Waits;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Damage;
import io.varve.protocol.wire.Layout;
import io.varve.protocol.wire.LocatedExtent;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;

/** Counts the good copies of each range of a file, which may be changing meanwhile. */
final class FileCheck {
    private static final int FRESH_LOOKS = 3;
    /**
     * Errors that a healthy server returns if the file was rewritten, or the copy moved, after its location was
     * fetched.
     */
    static final Set<Code> MAYBE_OUTDATED = Set.of(Code.RANGE_GONE, Code.CHUNK_ABSENT, Code.TOKEN_EXPIRED, Code.EACCES);

    private final VarveClient client;
    private final VarveFs fs;
    private final boolean verify;
    private final StripeCheck stripes;

    FileCheck(VarveClient client, VarveFs fs, boolean verify) {
        this.client = client;
        this.fs = fs;
        this.verify = verify;
        stripes = new StripeCheck(client, verify);
    }

    /** Hears of each range that lacks a copy or a part, in order. */
    interface Flaws {
        void add(long start, long end, Finding finding);
    }

    Finding of(Stat stat, Flaws flaws) throws FsException {
        if (stat.size() == 0) {
            return Finding.WHOLE;
        }
        try (VarveFile file = fs.open(stat.handle(), Access.READ)) {
            return ofRange(file, 0, file.statAtOpen().size(), FRESH_LOOKS, flaws);
        } catch (FsException e) {
            return switch (e.code()) {
                case ENOENT, ESTALE -> Finding.VANISHED;
                case EACCES -> Finding.DENIED;
                default -> throw e;
            };
        }
    }

    private Finding ofRange(VarveFile file, long start, long end, int looksLeft, Flaws flaws) throws FsException {
        Finding worst = Finding.WHOLE;
        for (long offset = start; offset < end; ) {
            Layout layout = file.locate(offset, end - offset);
            for (LocatedExtent extent : layout.getExtentsList()) {
                Finding finding = ofExtent(file, layout, extent, looksLeft);
                if (finding.kind() != Finding.Kind.WHOLE) {
                    flaws.add(extent.getFileOffset(), endOf(extent), finding);
                }
                worst = worst.orWorse(finding);
            }
            // A layout that makes no progress means that the file has been truncated.
            offset = layout.getEnd() > offset ? layout.getEnd() : end;
        }
        return worst;
    }

    /** A copy marked as damaged is always verified, since the damage may be in another file's part of the chunk. */
    private Finding ofExtent(VarveFile file, Layout layout, LocatedExtent extent, int looksLeft) throws FsException {
        if (extent.hasStripe()) {
            Optional<Finding> finding = stripes.of(file, layout.getStripes(extent.getStripe()), extent, looksLeft > 0);
            return finding.isPresent() ? finding.get() : lookAgain(file, extent, looksLeft);
        }
        int trusted = verify ? 0 : extent.getSoundCopies();
        if (trusted >= extent.getWantedCopies()) {
            return Finding.ofCopies(trusted, extent.getWantedCopies());
        }
        List<CompletableFuture<Damage>> checks =
                extent.getCopiesList().subList(trusted, extent.getSoundCopies() + extent.getDamagedCopies()).stream()
                        .map(copy -> client.verify(layout.getServers(copy), extent))
                        .toList();
        List<RangeSet<Long>> badByCopy = new ArrayList<>();
        boolean maybeOutdated = false;
        for (CompletableFuture<Damage> check : checks) {
            try {
                badByCopy.add(Ranges.fromWire(Waits.await(check).getBadList()));
            } catch (FsException e) {
                if (e.code() == Code.EINTR) {
                    throw e;
                }
                maybeOutdated |= MAYBE_OUTDATED.contains(e.code());
            }
        }
        if (looksLeft > 0 && maybeOutdated) {
            return lookAgain(file, extent, looksLeft);
        }
        return Finding.ofCopies(trusted + badByCopy.size() - mostBadAtOneByte(badByCopy), extent.getWantedCopies());
    }

    private Finding lookAgain(VarveFile file, LocatedExtent extent, int looksLeft) throws FsException {
        return ofRange(file, extent.getFileOffset(), endOf(extent), looksLeft - 1, (start, end, finding) -> {});
    }

    private static long endOf(LocatedExtent extent) {
        return extent.getFileOffset()
                + extent.getToken().getEnd()
                - extent.getToken().getStart();
    }

    static int mostBadAtOneByte(List<RangeSet<Long>> badByCopy) {
        return badByCopy.stream()
                .flatMap(bad -> bad.asRanges().stream())
                .mapToInt(range -> (int) badByCopy.stream()
                        .filter(bad -> bad.contains(range.lowerEndpoint()))
                        .count())
                .max()
                .orElse(0);
    }
}
