import gzip
import tracemalloc

import pytest

from interop.errors import UsageError
from interop.system import files


def test_a_packed_file_is_refused_before_it_takes_memory(tmp_path):
    (tmp_path / "bomb.csv.gz").write_bytes(gzip.compress(bytes(2**20)) * 65)
    tracemalloc.start()
    try:
        with pytest.raises(UsageError, match="the most that is read"):
            files.read(tmp_path / "bomb.csv.gz", 2**26)
        assert tracemalloc.get_traced_memory()[1] < 2**22
    finally:
        tracemalloc.stop()
    (tmp_path / "small.gz").write_bytes(gzip.compress(b"ab") * 2)
    assert files.read(tmp_path / "small.gz") == b"abab"


def test_a_read_only_output_is_refused(tmp_path):
    (path := tmp_path / "kept.xml").touch(0o444)
    with pytest.raises(UsageError, match="read-only"):
        files.writable(path)


def test_an_output_may_not_name_an_input_or_another_output_by_any_spelling(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.json").write_text('{\n "format": "interop-run"}')
    (tmp_path / "export.json").write_text("{}")
    (tmp_path / "link.json").symlink_to("a.json")
    for outputs, inputs in [
        ({"--html": tmp_path / "link.json"}, {"BEFORE": tmp_path / "a.json"}),
        ({"--html": tmp_path / "new", "--junit": tmp_path / "x/../new"}, {}),
        ({"--html": tmp_path / "a.json"}, {"--store": tmp_path}),
    ]:
        with pytest.raises(UsageError, match="--html"):
            files.require_separate(outputs, inputs)
    files.require_separate({"--bencher": tmp_path / "export.json", "--csv": None}, {"--store": tmp_path})
