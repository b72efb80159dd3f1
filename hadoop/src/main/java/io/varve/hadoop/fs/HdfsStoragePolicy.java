package io.varve.hadoop.fs;

import com.google.common.base.Ascii;
import com.google.common.base.Enums;
import io.varve.client.api.VarveFs;
import io.varve.client.model.Stat;
import io.varve.protocol.chunk.Tiers;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.Policies;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Policy;
import io.varve.protocol.wire.Tier;
import java.util.List;
import java.util.stream.Stream;
import org.apache.hadoop.HadoopIllegalArgumentException;
import org.apache.hadoop.fs.BlockStoragePolicySpi;
import org.apache.hadoop.fs.StorageType;
import org.jspecify.annotations.Nullable;

/** Those of HDFS's storage policies that keep every copy on one kind of disk, as a Varve policy's tier does. */
enum HdfsStoragePolicy implements BlockStoragePolicySpi {
    ALL_SSD(Tier.SSD),
    HOT(Tier.DISK),
    COLD(Tier.ARCHIVE);

    private final Tier tier;

    HdfsStoragePolicy(Tier tier) {
        this.tier = tier;
    }

    static HdfsStoragePolicy of(Stat stat) {
        Tier tier = stat.attributes().getPolicy().getTier();
        return Stream.of(values())
                .filter(policy -> policy.tier == tier)
                .findFirst()
                .orElse(HOT);
    }

    static HdfsStoragePolicy named(String name) {
        return Enums.getIfPresent(HdfsStoragePolicy.class, Ascii.toUpperCase(name))
                .toJavaUtil()
                .orElseThrow(() -> new HadoopIllegalArgumentException(
                        "Varve has no storage policy " + name + "; it has ALL_SSD, HOT and COLD."));
    }

    /** Coding and compression stay as they are. */
    void setOn(VarveFs fs, Stat stat) throws FsException {
        set(fs, stat, stat.attributes().getPolicy().toBuilder().setTier(tier).build());
    }

    /** Takes the tier of the parent's policy again, and all of that policy if nothing else differs. */
    static void unset(VarveFs fs, Stat stat, Policy inherited) throws FsException {
        Policy wanted = stat.attributes().getPolicy().toBuilder()
                .setTier(inherited.getTier())
                .build();
        set(fs, stat, wanted.equals(inherited) ? null : wanted);
    }

    /** Until the upgrade is finished everything is HOT, and a program may say so. */
    private static void set(VarveFs fs, Stat stat, @Nullable Policy policy) throws FsException {
        try {
            fs.setPolicy(stat.handle(), policy);
        } catch (FsException e) {
            if (e.code() != Code.EOPNOTSUPP || (policy != null && !policy.equals(Policies.NONE))) {
                throw e;
            }
        }
    }

    @Override
    public String getName() {
        return name();
    }

    @Override
    public StorageType[] getStorageTypes() {
        return storageTypes(Tiers.spillOrder(tier).subList(0, 1));
    }

    @Override
    public StorageType[] getCreationFallbacks() {
        return storageTypes(Tiers.spillOrder(tier).subList(1, Tiers.ALL.size()));
    }

    @Override
    public StorageType[] getReplicationFallbacks() {
        return getCreationFallbacks();
    }

    @Override
    public boolean isCopyOnCreateFile() {
        return false;
    }

    private static StorageType[] storageTypes(List<Tier> tiers) {
        return tiers.stream().map(each -> StorageType.valueOf(each.name())).toArray(StorageType[]::new);
    }
}
