import os
import subprocess
import sys

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="it reads GNU OpenMP's own report")
def test_torchs_threads_do_not_spin_while_they_wait():
    env = {name: value for name, value in os.environ.items() if "OMP_" not in name} | {"OMP_DISPLAY_ENV": "verbose"}
    command = [sys.executable, "-c", "import nlu_trainer.fit.loop"]
    assert "GOMP_SPINCOUNT = '0'" in subprocess.run(command, env=env, capture_output=True, text=True).stderr
