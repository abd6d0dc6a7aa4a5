import os
import shutil
import subprocess
import sys

from conftest import HERE


def test_builds_a_project_twice(connection, tmp_path):
    project = shutil.copytree(HERE / "dbt", tmp_path / "project")
    for last_year, years in [(1994, 3), (1996, 5)]:
        done = subprocess.run(
            [sys.executable, f"{sys.prefix}/dbt/bin/dbt", "build", "--vars", f"last_year: {last_year}"],
            cwd=project,
            env=os.environ | {"PYTHONPATH": f"{sys.prefix}/dbt", "DO_NOT_TRACK": "1"},
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        expected = "SELECT count(*) FROM orders WHERE extract(year FROM o_orderdate) <= %s"
        (orders,) = connection.execute(expected, [last_year]).fetchone()
        assert connection.execute("SELECT count(*), sum(orders) FROM marts.yearly").fetchone() == (years, orders)
    assert connection.execute("SELECT label FROM marts.by_status ORDER BY 1").fetchall() == [
        ("finished",),
        ("open",),
        ("partial",),
    ]
    assert connection.execute("SELECT obj_description('marts.by_status'::regclass)").fetchone() == ("Orders by status",)
    connection.execute("DROP SCHEMA marts CASCADE")
