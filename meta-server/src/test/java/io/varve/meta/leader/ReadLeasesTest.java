package io.varve.meta.leader;

import static org.assertj.core.api.Assertions.assertThat;

import io.varve.protocol.meta.FeatureLevel;
import io.varve.protocol.wire.Attach;
import io.varve.protocol.wire.Attributes;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.MetaRequest;
import io.varve.protocol.wire.Software;
import org.junit.jupiter.api.Test;

class ReadLeasesTest {
    private final ReadLeases leases = new ReadLeases(Runnable::run);

    @Test
    void aMountThatKnowsNoGenerationsMustAskToOpenAFileWhoseLeaseWasRecovered() {
        ClientLink old = link(Software.getDefaultInstance());

        assertThat(leases.grant(old, file(0))).isTrue();
        assertThat(leases.grant(old, file(1))).isFalse();
        assertThat(leases.grant(link(FeatureLevel.OWN), file(1))).isTrue();
    }

    private static ClientLink link(Software software) {
        return new ClientLink(
                null,
                MetaRequest.newBuilder()
                        .setAttach(Attach.newBuilder().setCaching(true).setSoftware(software))
                        .build(),
                0);
    }

    private static Attributes file(long generation) {
        return Attributes.newBuilder()
                .setHandle(Handle.newBuilder().setInode(7))
                .setLinks(1)
                .setGeneration(generation)
                .build();
    }
}
