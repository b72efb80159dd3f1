package io.varve.client.diff;

import com.google.common.collect.Sets;
import com.google.protobuf.ByteString;
import io.varve.client.async.Async;
import io.varve.client.core.AsyncFs;
import io.varve.client.model.Stat;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.meta.XattrNames;
import io.varve.protocol.wire.Attributes;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Place;
import io.varve.protocol.wire.SetAttributes;
import io.varve.protocol.wire.SetXattr;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;

/** Gives an inode of the target the owner, xattrs, ACLs, mode and times of one of the source. It sets only what differs. */
final class AttributeCopy {
    private final Update update;
    private final Attributes wanted;
    private boolean ownerRefused;

    private AttributeCopy(Update update, Attributes wanted) {
        this.update = update;
        this.wanted = wanted;
    }

    /** @param xattrs false if they are known to be the same */
    static CompletableFuture<Void> run(Update update, Node source, Stat target, boolean xattrs) {
        AttributeCopy copy = new AttributeCopy(update, source.stat().attributes());
        boolean any =
                xattrs && (copy.wanted.getHasXattrs() || target.attributes().getHasXattrs());
        Attributes present = target.attributes();
        if (target.isRegular()
                && (present.getSize() != copy.wanted.getSize()
                        || present.getAllocated() != copy.wanted.getAllocated())) {
            return CompletableFuture.failedFuture(FileCopy.changedMeanwhile());
        }
        // The owner comes first, since changing it clears the set-id bits, and the mode last, since an ACL changes
        // that.
        return copy.owner(target)
                .thenCompose(owned -> any ? copy.xattrs(owned) : CompletableFuture.completedFuture(owned))
                .thenCompose(copy::modeAndTimes)
                .thenCompose(Async.checked(copy::requireExact));
    }

    /**
     * Before old content goes back into a live file or directory, takes away what it allows now and did not allow then.
     * {@link #run} gives it its mode afterwards.
     */
    static CompletableFuture<Stat> restrict(Update update, TreeDifference.Changed change, Stat target) {
        Attributes wanted = change.after().stat().attributes();
        Attributes present = target.attributes();
        boolean sameUsers =
                !change.xattrs() && wanted.getUid() == present.getUid() && wanted.getGid() == present.getGid();
        int mode = (present.getMode() & Modes.PERMISSIONS & (sameUsers ? wanted.getMode() | 0700 : 0700))
                | ((present.getMode() | wanted.getMode()) & Modes.STICKY);
        SetAttributes.Builder restricted = SetAttributes.newBuilder();
        if (mode != (present.getMode() & Modes.PERMISSIONS)) {
            restricted.setMode(mode);
        }
        // For a file it is sent in any case, so that writes which another client still holds are found first.
        return (target.isRegular() ? update.send(target, restricted) : update.set(target, restricted))
                .thenCompose(new AttributeCopy(update, wanted)::owner);
    }

    /**
     * For a clone that has just been made: its replication and own policy, without which its bytes would be stored anew,
     * and its quotas if the caller may set them.
     */
    static CompletableFuture<Stat> storage(Update update, Node source, Stat made) {
        Place wanted = source.place;
        SetAttributes.Builder change = SetAttributes.newBuilder();
        if (!update.clones() || !(made.isDirectory() || made.isRegular())) {
            return CompletableFuture.completedFuture(made);
        }
        if (wanted.hasOwnPolicy()) {
            change.setPolicy(wanted.getOwnPolicy());
        }
        if (wanted.getReplication() != 0
                && wanted.getReplication() != made.attributes().getReplication()
                && (wanted.hasOwnPolicy() || made.attributes().getPolicy().getCopies() == 0)) {
            change.setReplication(wanted.getReplication());
        }
        return update.set(made, change);
    }

    /** For a directory that has been cloned. They come last, since it may have held more than they allow. */
    static CompletableFuture<Void> quotas(Update update, Node source, Stat made) {
        Place wanted = source.place;
        return !update.clones() || (wanted.getNameQuota() == 0 && wanted.getByteQuota() == 0)
                ? Async.done()
                : Update.ignoring(
                        Code.EPERM,
                        update.set(
                                made,
                                SetAttributes.newBuilder()
                                        .setNameQuota(wanted.getNameQuota())
                                        .setByteQuota(wanted.getByteQuota())));
    }

    private CompletableFuture<Stat> owner(Stat target) {
        SetAttributes.Builder change = SetAttributes.newBuilder();
        if (target.attributes().getUid() != wanted.getUid()
                || target.attributes().getGid() != wanted.getGid()) {
            change.setUid(wanted.getUid()).setGid(wanted.getGid());
        }
        return update.set(target, change).exceptionallyCompose(Async.recovering(failure -> {
            if (failure.code() != Code.EPERM) {
                throw failure;
            }
            ownerRefused = true;
            return wanted.getGid() == target.attributes().getGid()
                    ? CompletableFuture.completedFuture(target)
                    : Update.ignoring(
                                    Code.EPERM,
                                    update.set(
                                            target, SetAttributes.newBuilder().setGid(wanted.getGid())))
                            .thenCompose(tried ->
                                    update.refresh(target, target.attributes().getVersion()));
        }));
    }

    private CompletableFuture<Stat> xattrs(Stat target) {
        return update.makeWritable(target)
                .thenCompose(writable -> read(update.target(), writable.attributes()))
                .thenCompose(present -> read(update.source(), wanted).thenCompose(source -> {
                    // What makes room comes first, and an ACL last, since it may take away the right to write the
                    // others.
                    List<ByteString> names = Sets.union(present.keySet(), source.keySet()).stream()
                            .filter(name -> !Objects.equals(present.get(name), source.get(name)))
                            .sorted(Comparator.<ByteString, Boolean>comparing(XattrNames.ACCESS_ACL::equals)
                                    .thenComparingInt(name -> size(source, name) - size(present, name)))
                            .toList();
                    return Async.forEach(names, name -> {
                        SetXattr.Builder change = SetXattr.newBuilder().setName(AsyncFs.name(target.handle(), name));
                        Optional.ofNullable(source.get(name)).ifPresent(change::setValue);
                        return update.target()
                                .setXattr(update.waiter(), change.build())
                                .thenAccept(answer -> {});
                    });
                }))
                .thenCompose(all -> update.refresh(target, target.attributes().getVersion()));
    }

    private static int size(Map<ByteString, ByteString> xattrs, ByteString name) {
        ByteString value = xattrs.get(name);
        return value == null ? 0 : name.size() + value.size();
    }

    private CompletableFuture<Map<ByteString, ByteString>> read(AsyncFs fs, Attributes inode) {
        Map<ByteString, ByteString> xattrs = new LinkedHashMap<>();
        return !inode.getHasXattrs()
                ? CompletableFuture.completedFuture(xattrs)
                : fs.session()
                        .ask(update.waiter(), fs.request().setListXattrs(inode.getHandle()))
                        .thenCompose(list -> Async.forEach(
                                list.reply().getNames().getNamesList(),
                                name -> fs.session()
                                        .ask(
                                                update.waiter(),
                                                fs.request().setGetXattr(AsyncFs.name(inode.getHandle(), name)))
                                        .thenAccept(value ->
                                                xattrs.put(name, value.reply().getValue()))))
                        .thenApply(all -> xattrs);
    }

    private CompletableFuture<Stat> modeAndTimes(Stat target) {
        Attributes present = target.attributes();
        // A program that stays the caller's must not run as the caller.
        int mode = ownerRefused ? wanted.getMode() & ~(Modes.SET_UID | Modes.SET_GID) : wanted.getMode();
        if (present.getGid() != wanted.getGid()) {
            // Another group gets no more than all others had.
            mode &= ~0070 | ((mode & 0007) << 3);
        }
        SetAttributes.Builder change = SetAttributes.newBuilder();
        if (present.getMode() != mode) {
            change.setMode(mode & Modes.PERMISSIONS);
        }
        if (present.getMtimeNanos() != wanted.getMtimeNanos() || present.getAtimeNanos() != wanted.getAtimeNanos()) {
            change.setMtimeNanos(wanted.getMtimeNanos()).setAtimeNanos(wanted.getAtimeNanos());
        }
        return update.set(target, change);
    }

    private CompletableFuture<Void> requireExact(Stat target) throws FsException {
        Attributes got = target.attributes();
        if (ownerRefused) {
            throw FsException.of(
                    Code.EPERM,
                    "Only root can give it its owner and group, %s:%s.",
                    Integer.toUnsignedString(wanted.getUid()),
                    Integer.toUnsignedString(wanted.getGid()));
        }
        if (got.getMode() != wanted.getMode()) {
            throw FsException.of(Code.EPERM, "Only root and the members of its group can make it set-gid.");
        }
        return Async.done();
    }
}
