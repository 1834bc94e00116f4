import itertools

import pytest

import rutile as rt


@pytest.fixture
def reloaded(tmp_path):
    """Saves a launch for some arguments, and gives the kernel that is loaded from the file."""
    numbers = itertools.count()

    def save_and_load(launch, /, *args, **kwargs):
        launch.compile(*args, **kwargs).save(path := tmp_path / f"{next(numbers)}.rutile")
        return rt.load_kernel(path)

    return save_and_load
