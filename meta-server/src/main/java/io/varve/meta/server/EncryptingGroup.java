package io.varve.meta.server;

import io.varve.meta.leader.Group;
import io.varve.meta.state.MetaState;
import io.varve.meta.stored.Batch;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Member;
import io.varve.protocol.wire.MetaServerStatus;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/** The group as a leader sees it: what it appends is encrypted with the key that the state names at that moment. */
record EncryptingGroup(Group group, Replica replica, MetaState state) implements Group {
    @Override
    public CompletableFuture<?> append(Batch batch) {
        try {
            return group.append(replica.encrypt(batch, state.key().getId()));
        } catch (FsException e) {
            replica.onFatal.accept(e);
            return CompletableFuture.failedFuture(e);
        }
    }

    @Override
    public boolean isLeading() {
        return group.isLeading();
    }

    @Override
    public boolean isAlone() {
        return group.isAlone();
    }

    @Override
    public List<MetaServerStatus> members() {
        return group.members();
    }

    @Override
    public CompletableFuture<?> add(Member member) {
        return group.add(member);
    }

    @Override
    public CompletableFuture<?> remove(String address) {
        return group.remove(address);
    }
}
