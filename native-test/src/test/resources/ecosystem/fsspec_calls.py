"""Uses fsspec's WebHDFS client, and checks each result in a mount. Arguments: PORT MOUNT; the token is in $HADOOP_TOKEN."""
import os
import random
import sys
from pathlib import Path

import fsspec

port, mount = int(sys.argv[1]), Path(sys.argv[2])


def connect(token):
    return fsspec.filesystem("webhdfs", host="127.0.0.1", port=port, token=token)


def is_refused(call):
    try:
        call()
    except PermissionError:
        return True
    return False


owner = connect(os.environ["HADOOP_TOKEN"])
token = owner.get_delegation_token()
fs = connect(token)

content = random.Random(1).randbytes(9_000_001)
fs.makedirs("/lake/día 1")
with fs.open("/lake/día 1/a", "wb", block_size=1 << 20) as out:
    for start in range(0, 9_000_000, 3_000_000):
        out.write(content[start : start + 3_000_000])
with fs.open("/lake/día 1/a", "ab") as out:
    out.write(content[-1:])
assert (mount / "lake/día 1/a").read_bytes() == content
assert fs.cat_file("/lake/día 1/a", 4_194_300, 4_194_400) == content[4_194_300:4_194_400]

fs.cp_file("/lake/día 1/a", "/lake/b")
fs.pipe("/lake/c", content[::-1])
assert fs.ukey("/lake/día 1/a") == fs.ukey("/lake/b") != fs.ukey("/lake/c")

fs.mv("/lake/c", "/lake/d")
fs.chmod("/lake/d", "600")
assert (mount / "lake/d").stat().st_mode & 0o777 == 0o600
assert fs.find("/lake") == ["/lake/b", "/lake/d", "/lake/día 1/a"]
assert fs.content_summary("/lake")["length"] == 3 * len(content)
fs.rm("/lake/día 1", recursive=True)
assert sorted(os.listdir(mount / "lake")) == ["b", "d"]

assert owner.renew_delegation_token(token) > 0
owner.cancel_delegation_token(token)
assert is_refused(lambda: fs.ls("/lake"))
print("done")
