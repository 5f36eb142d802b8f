"""`interop drivers run`"""

import json
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests import commands
from tests.commands import assert_refused, interop

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it runs a shell")


@pytest.fixture(autouse=True)
def profiles(home):
    Path("interop.toml").write_text(
        "[drivers.plain]\n[drivers.narrow]\nenv.LP_NATIVE_VECTOR_WIDTH = 128\n"
        "[drivers.gone]\nenv.OCL_ICD_VENDORS = '/no/such.icd'"
    )


@pytest.mark.slow
def test_a_command_gets_the_profiles_variables_and_caches_of_its_own():
    def variables(profile):
        show = "import json, os; print(json.dumps(dict(os.environ)))"
        return json.loads(interop("drivers", "run", profile, "--", sys.executable, "-c", show).stdout)

    plain, narrow = variables("plain"), variables("narrow")
    assert (plain.get("LP_NATIVE_VECTOR_WIDTH"), narrow["LP_NATIVE_VECTOR_WIDTH"]) == (None, "128")
    assert plain["MESA_SHADER_CACHE_DIR"] != narrow["MESA_SHADER_CACHE_DIR"]
    assert variables("narrow")["POCL_CACHE_DIR"] == narrow["POCL_CACHE_DIR"]


@pytest.mark.parametrize(("script", "status"), [("exit 42", 42), ("kill -PIPE $$", -signal.SIGPIPE)])
def test_the_command_takes_the_place_of_the_process_with_its_terminal_and_status(script, status):
    terminal, its_end = pty.openpty()
    command = commands.command("drivers", "run", "plain", "--", "sh", "-c", f"test -t 0 && echo $$; {script}")
    with subprocess.Popen(
        command, env=commands.environment(), stdin=its_end, stdout=subprocess.PIPE
    ) as child:
        assert (int(child.stdout.read()), child.wait()) == (child.pid, status)
    os.close(terminal)
    os.close(its_end)


@pytest.mark.slow
def test_what_cannot_run_is_refused():
    assert_refused(interop("drivers", "run", "plain", "--", "no-such-command"), 127, "No such file")
    assert_refused(interop("drivers", "run", "plain", "--", "./interop.toml"), 126, "Permission denied")
    assert_refused(interop("drivers", "run", "gone", "--", "true"), 2, "/no/such.icd")
