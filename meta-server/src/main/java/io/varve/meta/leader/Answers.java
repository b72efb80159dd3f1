package io.varve.meta.leader;

import io.varve.meta.namespace.InheritedPolicies;
import io.varve.meta.state.MetaState;
import io.varve.protocol.rpc.Call;
import io.varve.protocol.wire.MetaReply;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/** Sends replies, with leases and signatures. It is called under the state's lock, so they leave in the state's order. */
record Answers(ReadLeases leases, MetaState state, LongSupplier wallMillis) {
    /** No lease is granted where there is no link. */
    void send(Call call, @Nullable ClientLink link, MetaReply.Builder reply) {
        if (link != null && link.caching) {
            for (int i = 0; i < reply.getInodesCount(); i++) {
                if (!state.delegations.isHeldAgainst(
                                reply.getInodes(i).getHandle().getInode(), link.session)
                        && leases.grant(link, reply.getInodes(i))) {
                    reply.setInodes(i, reply.getInodes(i).toBuilder().setLeased(true));
                }
            }
        }
        InheritedPolicies.addTo(reply, state);
        if (!call.peer().node()) {
            new SignedHandles(state, call.peer(), wallMillis.getAsLong()).sign(reply);
        }
        call.reply(reply.build());
        if (link != null) {
            leases.evictSurplus(link);
        }
    }
}
