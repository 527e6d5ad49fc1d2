"""Any file is read or clearly refused, and reading on from a position gives the other rows."""

from itertools import islice
from pathlib import Path

from fuzz.choices import Choices
from streamreg.errors import StreamregError
from streamreg.sources.files import iter_file

PATH = Path("fuzzed.txt")
SEEDS = [
    b'\1\0a,b,y\n1,"x\ny",2\n\n3.5,NA,4\n5,z\n"1,234",w,TRUE',
    b"\2\1\xef\xbb\xbfA title\r\n\r\n a ;t;Y;\r\n1,5;31.01.2024 10:00;2;\r\n2;1.2.2024;-3,0;\r\n",
    b"\1\2a\tb\ty\n$1.50\tN\t5%\n(2)\tS\t1e3\n",
    b'\1\1{"a":1,"t":"13/01/2024","y":2}\n\n{"a":"2","t":"1/2/2024","y":null}\n{"a":3,"t":1,"y":4}',
]


def check(data: bytes) -> None:
    choose = Choices(data)
    first = 1 + choose.below(4)
    options = choose.pick({}, {"time": "t"}, {"features": ["a", "b"]}) | {"on_bad": "skip"}
    PATH.write_bytes(choose.rest())
    try:
        whole = list(iter_file(PATH, target="y", **options))
    except StreamregError:
        return
    rows = iter_file(PATH, target="y", **options)
    head, position = list(islice(rows, first)), rows.position
    rows.close()
    assert head + list(iter_file(PATH, target="y", start=position, **options)) == whole
