package io.varve.nativetest.cluster;

import org.junit.jupiter.api.Tag;

@Tag("long")
class SurvivalAtFullSizeTest extends SurvivalTest {
    @Override
    long fileBytes() {
        return 1L << 30;
    }

    @Override
    int treeFiles() {
        return 3000;
    }
}
