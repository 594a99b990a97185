"""`tidegate demo` measures both trials, whatever the user's settings, and stops when asked."""

import os
import re
import signal
import subprocess

from harness import TIMEOUT_SECONDS, binary


def test_the_bots_are_refused_without_the_gateway_and_not_with_it(tmp_path):
    (tmp_path / "tidegate.toml").write_text("this is not TOML")
    settings = {
        "TIDEGATE_STORE": f"sqlite:{tmp_path}/store",
        "TIDEGATE_TOKEN": "short",
        "TIDEGATE_LISTEN": "?",
    }
    result = subprocess.run(
        [binary(), "demo", "--quick"],
        cwd=tmp_path,
        env=os.environ | settings,
        capture_output=True,
        text=True,
        timeout=2 * TIMEOUT_SECONDS,
        check=False,
    )
    assert result.returncode == 0, result.stderr
    rows = [re.split(r" {2,}", line.strip()) for line in result.stdout.splitlines()]
    direct = {row[0]: row[1] for row in rows if len(row) == 3}
    gated = {row[0]: row[2] for row in rows if len(row) == 3}

    assert int(direct["429s from the exchange"]) > 0
    assert [gated[name] for name in ("429s from the exchange", "Bans", "Calls sent into a ban")] == ["0"] * 3
    assert gated["Cancels passed"] == "6 of 6"
    assert 0 < float(gated["Budget used"].removesuffix("%")) <= 100
    for words in ("simulator", "per 2 s window", "tidegate run", "tidegate status"):
        assert words in result.stdout
    assert "Without Tidegate" in result.stderr and "With Tidegate" in result.stderr
    assert "\x1b" not in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["tidegate.toml"]


def test_ctrl_c_ends_it_with_no_results():
    pipe = subprocess.PIPE
    with subprocess.Popen([binary(), "demo"], stdout=pipe, stderr=pipe, text=True) as demo:
        try:
            assert "Without Tidegate" in demo.stderr.readline()
            demo.send_signal(signal.SIGINT)
            output, progress = demo.communicate(timeout=TIMEOUT_SECONDS)
        finally:
            demo.kill()
    assert demo.returncode == 0
    assert "Stopped" in progress and "panicked" not in progress
    assert "Budget used" not in output
