from tests.support import run_python

SCRIPT = """
import sys
import rutile

print([name for name in ("ir.ops", "frontend", "compiler", "runtime") if f"rutile.{name}" in sys.modules])
print([name for name in rutile.__all__ if name not in dir(rutile) or getattr(rutile, name) is None])
"""


def test_importing_loads_no_phase_and_yet_every_public_name_is_there():
    assert run_python("-c", SCRIPT).stdout == "[]\n[]\n"
