import pytest

from neuron_delegate.device.select import open_devices
from tests.support.adbd import AdbPhone, programs

GETPROP = """#!/bin/sh
cat "${0%/*}/properties"
"""
SETTINGS = """#!/bin/sh
file="${0%/*}/$3"
case $1 in
  get) cat "$file" 2>/dev/null || echo null ;;
  put) echo "$4" > "$file" ;;
  delete) rm "$file" ;;
esac
"""
PROPERTIES = {"sys.boot_completed": "1", "ro.serialno": "A1", "ro.board.platform": "mt6893"}


class Android:
    """The few Android commands that a device needs, with their state in a folder."""

    def __init__(self, folder):
        self.folder = folder
        for name, script in {
            "getprop": GETPROP,
            "settings": SETTINGS,
            "input": "#!/bin/sh",
        }.items():
            (folder / name).write_text(script)
            (folder / name).chmod(0o755)
        self.stay_on = folder / "stay_on_while_plugged_in"
        self.set_properties({})

    def set_properties(self, changes):
        lines = (f"[{key}]: [{value}]\n" for key, value in (PROPERTIES | changes).items())
        (self.folder / "properties").write_text("".join(lines))


@pytest.fixture
def android(tmp_path_factory):
    return Android(tmp_path_factory.mktemp("android"))


@pytest.fixture
def attach(android, monkeypatch):
    """Starts a phone behind adbd, and points this process and its children at its server."""
    programs()
    started = []

    def start(**options):
        phone = AdbPhone({"PATH": f"{android.folder}:/usr/bin:/bin"}, **options).__enter__()
        started.append(phone)
        monkeypatch.setenv("ADB_SERVER_SOCKET", phone.env["ADB_SERVER_SOCKET"])
        monkeypatch.delenv("ANDROID_SERIAL", raising=False)
        return phone

    yield start
    for phone in started:
        phone.__exit__()


@pytest.fixture
def phone(attach):
    return attach()


@pytest.fixture
def device(phone):
    with open_devices([phone.serial], None) as (opened,):
        yield opened
