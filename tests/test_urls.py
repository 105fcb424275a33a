"""Files behind URLs, with an S3 server on loopback."""

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from moto.server import ThreadedMotoServer
from pyarrow import fs

import entropyjit as ej
from tests.commands import run
from tests.larger import TABLE, streamed
from tests.trees import assert_identical


@pytest.fixture(scope="module")
def query():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    with pytest.MonkeyPatch.context() as patch:
        # Nothing may be asked of any other host.
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        _, port = server.get_host_and_port()
        yield f"?scheme=http&region=us-east-1&endpoint_override=127.0.0.1:{port}"
    server.stop()


@pytest.fixture(scope="module")
def url(query):
    def url_of(key):
        return f"s3://user:hidden@bucket/{key}{query}"

    system, _ = fs.FileSystem.from_uri(url_of("") + "&allow_bucket_creation=true")
    system.create_dir("bucket")
    for name, rows in {
        "a/part 2": TABLE[:9000],
        "a/part 10": TABLE[9000:],
        "a/_log/0": TABLE,
    }.items():
        pq.write_table(rows, f"bucket/{name}.parquet", filesystem=system)
    with system.open_output_stream("bucket/t.csv.gz") as stream:
        pyarrow.csv.write_csv(TABLE, stream)
    return url_of


@pytest.mark.parametrize("key", ["a", "a/", "a/*.parquet", "**/part*.parquet", "t.csv.gz"])
def test_files_folders_and_globs(url, key):
    for make in (ej.C45Classifier, streamed):
        assert_identical(make().fit(url(key), "label"), make().fit(TABLE, "label"))


def test_commands_read_and_write_urls(url):
    run(f"train {url('a')} --target label -o {url('model')}")
    run(f"predict {url('model')} {url('a')} -o {url('scored.parquet')}")
    system, path = fs.FileSystem.from_uri(url("scored.parquet"))
    expected = ej.load(url("model")).predict(TABLE)
    assert pq.read_table(path, filesystem=system)["prediction"].to_pylist() == list(expected)


def test_a_failure_writes_nothing_and_no_message_shows_a_secret(url):
    model = ej.C45Classifier().fit({"size": ["a", "a", "b", "b"]}, [0, 0, 1, 1])
    for call, cause in [
        (lambda: ej.predict_file(model, url("a"), url("failed.csv")), "trained on text"),
        (
            lambda: model.predict(url("failed.csv")),
            "No Parquet or CSV file at 's3://bucket/failed.csv'",
        ),
        (lambda: ej.predict_file(model, url("t.csv.gz"), url("t.csv.gz")), "also an input"),
        (lambda: ej.load(url("t.csv.gz")), "not an entropyjit model"),
        (
            lambda: ej.load("nothing://user:hidden@place/model"),
            "Cannot open 'nothing://place/model'",
        ),
    ]:
        with pytest.raises((ej.InputError, OSError), match=cause) as raised:
            call()
        assert "hidden" not in str(raised.value)


@pytest.mark.skipif(pa.cpp_version_info.major < 21, reason="this pyarrow has no fsspec URLs")
def test_other_file_systems(tmp_path):
    pq.write_table(TABLE, tmp_path / "t.parquet")
    model = ej.C45Classifier().fit((tmp_path / "t.parquet").as_uri(), "label")
    model.save("fsspec+memory:///models/late")
    assert_identical(ej.load("fsspec+memory:///models/late"), model)
