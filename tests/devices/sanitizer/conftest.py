import pytest

import rutile as rt


@pytest.fixture(autouse=True)
def _on_the_sanitizer():
    with rt.device("sanitizer"):
        yield
