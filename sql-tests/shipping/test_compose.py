"""docker/compose.yaml without a Docker engine.

Compose reads the file. Each service but Grafana then runs as a process, with the command and variables that it is given
there, and a loopback address in place of its name. The dashboards' queries are sent as Grafana would send them.
"""

import json
import random
import re
import shutil
import subprocess
import urllib.parse
import urllib.request
from pathlib import Path

import psycopg
import pytest
from conftest import BINARY, CHECKOUT, PROMETHEUS, TOOLS, Sandbox, eventually, loopback_address, output_of

COMPOSE = TOOLS / "docker-compose/bin/docker-compose"
NODES = ["node1", "node2", "node3"]
DOCKERFILE = (CHECKOUT / "docker/Dockerfile").read_text()
SOURCES = (CHECKOUT / "docker/grafana/provisioning/datasources/oribi.yaml").read_text()
DASHBOARDS = [json.loads(path.read_text()) for path in sorted(CHECKOUT.glob("docker/grafana/dashboards/*.json"))]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A copy of docker/, with passwords of its own."""
    copy = tmp_path_factory.mktemp("compose") / "docker"
    shutil.copytree(CHECKOUT / "docker", copy, ignore=shutil.ignore_patterns(".env"))
    output_of(copy / "make-passwords.sh")
    return copy


@pytest.fixture(scope="module")
def services(folder):
    return json.loads(output_of(COMPOSE, "config", "--format=json", cwd=folder, env={}))["services"]


def test_nothing_is_open_by_default(folder, services):
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {"127.0.0.1"}
    assert (folder / ".env").stat().st_mode & 0o777 == 0o600
    passwords = {line.partition("=")[2] for line in (folder / ".env").read_text().splitlines()}
    variables = [item for service in services.values() for item in service.get("environment", {}).items()]
    assert {value for name, value in variables if re.search("PASSWORD|SECRET", name)} == passwords
    bare = subprocess.run([COMPOSE, "--env-file=/dev/null", "config"], cwd=folder, env={}, capture_output=True)
    assert bare.returncode != 0 and b"make-passwords.sh" in bare.stderr


def test_every_mounted_file_exists(services):
    mounts = [mount for service in services.values() for mount in service["volumes"] if mount["type"] == "bind"]
    assert mounts and all(Path(mount["source"]).exists() for mount in mounts)


def get(url):
    try:
        with urllib.request.urlopen(url) as page:
            return page.read()
    except OSError as error:
        assert getattr(error, "code", 503) == 503, error.read()
        return None


class Stack:
    def __init__(self, sandbox, services):
        self.sandbox, self.services = sandbox, services
        self.addresses = {name: loopback_address() for name in services}

    def place(self, name, text):
        """`text` with an address for each host that it names, as the service `name` would see them."""
        text = re.sub(r"0\.0\.0\.0|127\.0\.0\.1|localhost", self.addresses[name], text)
        return re.sub(rf"\b({'|'.join(self.addresses)})(?=:\d)", lambda host: self.addresses[host[1]], text)

    def start(self, name, *program, extra=(), **defaults):
        service, home = self.services[name], self.sandbox.folder / name
        home.mkdir(exist_ok=True)
        variables = {key: self.place(name, value) for key, value in (defaults | service.get("environment", {})).items()}
        arguments = [self.place(name, argument) for argument in service["command"] or []]
        return self.sandbox.start(*program, *arguments, *extra, folder=home, HOME=str(home), **variables)

    def connect(self, node, user, password):
        place = {"host": self.addresses[node], "port": 5432, "dbname": "oribi", "sslmode": "require"}
        return psycopg.connect(**place, user=user, password=password, autocommit=True)

    def ask_prometheus(self, path, **parameters):
        answer = get(f"http://{self.addresses['prometheus']}:9090/api/v1/{path}?{urllib.parse.urlencode(parameters)}")
        return answer and json.loads(answer)["data"]

    def values(self, query):
        answer = self.ask_prometheus("query", query=query) or {"result": []}
        return [series["value"][1] for series in answer["result"] if series["value"][1] != "NaN"]


@pytest.fixture(scope="module")
def own_sockets():
    """Flags that keep SeaweedFS off the socket files of any other, which are in /tmp and named after its ports."""
    parts = ["master", "volume", "filer", "s3"]
    ports = dict(zip(parts, random.SystemRandom().sample(range(20000, 30000), len(parts)), strict=True))
    flags = [f"-{part}.port.grpc={port}" for part, port in ports.items()]
    yield [*flags, "-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]
    for part, port in ports.items():
        Path(f"/tmp/seaweedfs-{part}-grpc-{port}.sock").unlink(missing_ok=True)


@pytest.fixture(scope="module")
def stack(folder, services, own_sockets, tmp_path_factory):
    with Sandbox(tmp_path_factory.mktemp("stack")) as sandbox:
        stack = Stack(sandbox, services)
        s3 = stack.start("s3", TOOLS / "seaweedfs/bin/weed", extra=["-dir=.", *own_sockets])
        eventually(
            lambda: get(stack.place("s3", services["s3"]["healthcheck"]["test"][-1])) is not None, s3.log.read_text
        )

        path = f"{BINARY.parent}:{sandbox.environment['PATH']}"
        # Twice, as by a second `docker compose up`.
        for _ in range(2):
            stack.start("seed", "sh", folder / "seed.sh", PATH=path, ORIBI_SCALE="0.002").await_success()

        image = dict(re.findall(r"(\w+)=(\S+)", re.search(r"^ENV (.*)", DOCKERFILE, re.MULTILINE)[1]))
        for node in [stack.start(name, BINARY, **image) for name in NODES]:
            node.await_text("psql")

        config = folder / "prometheus/prometheus.yml"
        config.write_text(stack.place("prometheus", config.read_text()).replace("15s", "500ms"))
        listen = f"--web.listen-address={stack.addresses['prometheus']}:9090"
        stack.start("prometheus", PROMETHEUS / "prometheus", f"--config.file={config}", "--storage.tsdb.path=.", listen)
        yield stack


def test_the_image_finds_a_node_healthy(stack):
    check = json.loads(re.search(r"^HEALTHCHECK .*? CMD (\[.*?\])$", DOCKERFILE.replace("\\\n", ""), re.MULTILINE)[1])
    output_of(*(stack.place("node1", word) for word in check))
    assert subprocess.run([stack.place("grafana", word) for word in check], capture_output=True).returncode != 0


def test_the_nodes_are_one_cluster(stack, services):
    password = services["node1"]["environment"]["ORIBI_PASSWORD"]
    with stack.connect("node2", "oribi", password) as writer, stack.connect("node3", "oribi", password) as reader:
        writer.execute("CREATE TABLE regions AS TABLE region")
        assert reader.execute("SELECT count(*) FROM regions").fetchone() == (5,)
    eventually(lambda: stack.values("oribi_cluster_nodes") == ["3"] * 3, lambda: stack.ask_prometheus("targets"))


def test_the_alerts_are_evaluated_and_quiet(stack):
    def quiet():
        groups = (stack.ask_prometheus("rules") or {}).get("groups", [])
        return {(rule["health"], rule["state"]) for group in groups for rule in group["rules"]} == {("ok", "inactive")}

    eventually(quiet, lambda: stack.ask_prometheus("rules"))


def targets(source):
    """Each query of this data source's type, with its dashboard."""
    panels = [(board, panel) for board in DASHBOARDS for panel in board["panels"] if panel["type"] != "row"]
    for _, panel in panels:
        assert re.search("uid: {uid}\n +type: {type}\n".format(**panel["datasource"]), SOURCES), panel["title"]
    chosen = [(board, panel) for board, panel in panels if panel["datasource"]["type"] == source]
    assert chosen
    return [(board, target) for board, panel in chosen for target in panel["targets"]]


def expand_macros(board, sql):
    return re.sub(r"\$__timeFilter\((\w+)\)", r"\1 BETWEEN '{from}' AND '{to}'".format(**board["time"]), sql)


@pytest.fixture
def grafana(stack, services):
    with stack.connect("node1", "grafana", services["grafana"]["environment"]["GRAFANA_ORIBI_PASSWORD"]) as connection:
        yield connection


def test_grafana_sees_all_statements_and_writes_nothing(stack, services, grafana):
    with stack.connect("node1", "oribi", services["node1"]["environment"]["ORIBI_PASSWORD"]) as superuser:
        superuser.execute("SELECT 'seen'")
    assert grafana.execute("SELECT query FROM oribi_queries WHERE user_name = 'oribi'").fetchone() == ("SELECT 'seen'",)
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        grafana.execute("CREATE TABLE t (n int)")


def test_every_sql_panel_has_data(grafana):
    grafana.execute("SELECT 'a recent statement'")
    for board, target in targets("grafana-postgresql-datasource"):
        cursor = grafana.execute(expand_macros(board, target["rawSql"]))
        assert any(None not in row for row in cursor.fetchall()), target["rawSql"]
        assert target["format"] == "table" or cursor.description[0].name == "time"


def test_every_prometheus_panel_has_data(stack, grafana):
    empty = {target["expr"].replace("$__rate_interval", "1m") for _, target in targets("prometheus")}

    def all_have_answered():
        # Ratios and quantiles need work between two scrapes.
        grafana.execute("SELECT sum(l_quantity) FROM lineitem")
        empty.difference_update([query for query in empty if stack.values(query)])
        return not empty

    eventually(all_have_answered, lambda: empty)
