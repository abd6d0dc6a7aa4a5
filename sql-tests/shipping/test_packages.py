"""The release archive and the .deb, unpacked outside the checkout."""

import re
import shlex
import shutil
import urllib.request

import pytest
from conftest import BINARY, CHECKOUT, output_of

ANY_PORTS = {"ORIBI_LISTEN": "127.0.0.1:0", "ORIBI_HTTP": "127.0.0.1:0"}


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    """The packages, with the archive's files in archive/ and the .deb's in deb/."""
    folder = tmp_path_factory.mktemp("dist")
    archive, deb = output_of(CHECKOUT / "server/package/build.sh", BINARY, folder).splitlines()
    output_of("sha256sum", "--check", "SHA256SUMS", cwd=folder)
    output_of("tar", "--extract", "--file", archive, "--one-top-level=archive", "--strip-components=1", cwd=folder)
    output_of("dpkg-deb", "--raw-extract", deb, "deb", cwd=folder)
    yield folder
    shutil.rmtree(folder)


def psql(sandbox, greeting, query):
    """Runs the greeting's own psql line."""
    line = next(line for line in greeting.splitlines() if "psql " in line)
    return output_of("sh", "-c", f'{line} -Xw -c "$0"', query, env=sandbox.environment)


@pytest.mark.parametrize("prefix", ["archive", "deb/usr"])
def test_the_demo_answers_psql(dist, sandbox, prefix):
    greeting = sandbox.start(dist / prefix / "bin/oribi", "demo", "--scale", "0.001", **ANY_PORTS).await_text(
        "LIMIT 5;"
    )
    assert "(5 rows)" in psql(sandbox, greeting, greeting.partition("Then try:")[2])
    with urllib.request.urlopen(re.search(r"http://\S+", greeting)[0]) as console:
        assert console.headers.get_content_type() == "text/html"


@pytest.mark.parametrize("prefix", ["archive", "deb/usr"])
def test_contents(dist, prefix):
    assert ".symtab" not in output_of("readelf", "--sections", dist / prefix / "bin/oribi")
    share = dist / prefix / "share"
    script = share / "bash-completion/completions/oribi"
    complete = 'source "$0"; COMP_WORDS=(oribi serve --ware); COMP_CWORD=2; _oribi oribi --ware serve; echo $COMPREPLY'
    assert output_of("bash", "-c", complete, script) == "--warehouse\n"
    notices = (share / "doc/oribi/THIRD-PARTY-NOTICES").read_text(encoding="utf-8")
    assert "\nparquet " in notices and "Apache Arrow" in notices and "\nsqllogictest " not in notices
    assert (share / "doc/oribi/LICENSE").exists() and (share / "doc/oribi/docs/install.md").exists()


def test_llvm_is_declared(dist):
    assert re.search(r"^Depends: .*libllvm19", (dist / "deb/DEBIAN/control").read_text(), re.MULTILINE)
    assert "libllvm19" in (dist / "archive/INSTALL").read_text()


def test_the_service_starts(dist, sandbox):
    """Its command and its configuration, with their paths moved into the sandbox."""

    def move(path):
        text = (dist / "deb" / path).read_text().replace("/usr/bin/", f"{dist}/deb/usr/bin/")
        moved = sandbox.folder / path.rpartition("/")[2]
        moved.write_text(re.sub(r"/(etc|var/lib|var/cache)/oribi", str(sandbox.folder), text))
        return moved

    move("etc/oribi/oribi.toml")
    unit = move("lib/systemd/system/oribi.service")
    command = shlex.split(re.search(r"^ExecStart=(.*)", unit.read_text(), re.MULTILINE)[1])
    greeting = sandbox.start(*command, **ANY_PORTS).await_text("console")
    psql(sandbox, greeting, "CREATE TABLE t AS SELECT 1")
    assert (sandbox.folder / "warehouse/_log").is_dir() and (sandbox.folder / "password").exists()
    if shutil.which("systemd-analyze"):
        # It only warns of a key or a value that it does not know.
        assert "oribi.service" not in output_of("sh", "-c", 'systemd-analyze verify --man=no "$0" 2>&1', unit)
