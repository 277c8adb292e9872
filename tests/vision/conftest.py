import pytest


@pytest.fixture(params=["reference", "auto"])
def device(request):
    return request.param


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Building kernels is slow, so on the device only the first variant of a `quick` test is."""
    seen = set()
    for item in items:
        is_ours = item.path.parent.name == "vision" and hasattr(item, "callspec")
        if is_ours and item.callspec.params.get("device") == "auto":
            if item.function in seen or not item.get_closest_marker("quick"):
                item.add_marker(pytest.mark.sweep)
            seen.add(item.function)
