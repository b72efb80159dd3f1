package io.varve.chunk.upkeep;

import io.varve.chunk.format.NewFrame;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.util.List;
import java.util.zip.CRC32C;

/** The checksum of all of a part's bytes. Unlike those of its blocks, it also tells sound bytes from the right ones. */
final class PartChecksum implements Verifier.Sink {
    private final CRC32C crc = new CRC32C();

    @Override
    public void accept(long offset, List<NewFrame> frames) {
        frames.forEach(frame -> frame.data().forEach(bytes -> crc.update(bytes.duplicate())));
    }

    void require(long part, int recorded) throws FsException {
        if ((int) crc.getValue() != recorded) {
            throw FsException.of(Code.EIO, "The bytes of part %016x are not those that it was made with.", part);
        }
    }
}
