package io.varve.cli.directory;

import io.varve.cli.common.Messages;
import io.varve.client.api.TrashRestore;
import io.varve.client.model.ClusterPath;
import io.varve.protocol.error.ErrorLine;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;

/** Tells the user how a restore from the trash has gone. */
final class RestoreReport implements TrashRestore.Listener {
    private static final int REFUSALS_SHOWN = 20;

    private long refusals;

    @Override
    public void refused(ClusterPath path, FsException reason) {
        if (++refusals <= REFUSALS_SHOWN) {
            ErrorLine.print(Listings.shown(path.toBytes()) + ": " + reason.getMessage()
                    + (reason.code() == Code.EEXIST || reason.code() == Code.ENOTDIR
                            ? " Move that away, or restore elsewhere with --to."
                            : ""));
        }
    }

    @Override
    public void madeDirectory(ClusterPath path) {
        ErrorLine.print(Listings.shown(path.toBytes()) + " was gone, so it has been made anew, with mode 700.");
    }

    /** Returns the exit code. */
    int finish(ClusterPath destination, long restored, long chosen, long found) {
        if (restored > 0) {
            System.out.println(
                    "Restored " + Messages.count(restored, "name") + " at " + Listings.shown(destination.toBytes()));
        }
        if (refusals > 0 && chosen > 1) {
            ErrorLine.print("%d of %d names stay in the trash.".formatted(chosen - restored, chosen));
        } else if (refusals == 0 && found > chosen) {
            ErrorLine.print("From other removals there, the trash still holds %s; see 'varve trash list', and --since."
                    .formatted(Messages.count(found - chosen, "name")));
        }
        return refusals == 0 ? 0 : 1;
    }
}
