import pytest

import rutile as rt
from tests.language.tensor.support import skip_unless_hopper


@pytest.fixture(params=["compiled", "sanitizer"])
def each_device(request):
    skip_unless_hopper()
    with rt.device("sanitizer" if request.param == "sanitizer" else None):
        yield
