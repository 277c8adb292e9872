import pytest


@pytest.fixture(params=["reference", "auto"])
def device(request):
    return request.param
