import pytest

import covey


@pytest.fixture(autouse=True)
def every_core_afterwards():
    yield
    covey.set_threads(None)
