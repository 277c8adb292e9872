"""The executable to describe: that of a run on a device, or one for a named target."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from clarinet.errors import InputError
from clarinet.frontends.model import Model
from clarinet.kernels.targets.named import target_named
from clarinet.kernels.targets.profile import Profile
from clarinet.runtime.compiler import Lowering
from clarinet.runtime.device import choose_device
from clarinet.runtime.executable import Executable
from clarinet.runtime.executors.opencl import specialization_for
from clarinet.runtime.overflow import OverflowRecord
from clarinet.session import inputs
from clarinet.session.interface import Interface
from clarinet.session.recipes import AnyModel, recipe_of
from clarinet.session.signatures import signature_of
from clarinet.session.tracing import Tracer
from clarinet.symbolic import ShapeEnv, using_env
from clarinet.tools.recording import Feed, Recording, on_host
from clarinet.tools.seeded import seeded_inputs


class Subject(NamedTuple):
    device: str
    profile: Profile
    precision: str
    model: Model
    interface: Interface
    executable: Executable
    sizes: list[int]


def run_on_device(model: AnyModel, feed: Feed | None, options: Mapping[str, Any]) -> Subject:
    recording = Recording(model, options)
    record = recording.run(feed)
    return Subject(
        recording.device.name,
        recording.executor.profile,
        recording.options.precision,
        recording.model,
        record.latest.compiled.interface,
        record.executable,
        record.latest.sizes,
    )


def scheduled_for(
    target: str, model: AnyModel, feed: Feed | None, options: Mapping[str, Any]
) -> Subject:
    """By the default rules, and without any driver."""
    profile = target_named(target)
    source, chosen = recipe_of(model, **options)
    for name, default in ("device", "auto"), ("tuning", "none"), ("tuning_file", None):
        if options.get(name, default) != default:
            raise InputError(f"a target is not a device that is present, so it takes no {name}")
    declared = chosen.load(source).model
    feed = on_host(seeded_inputs(declared.inputs, feed))
    values = inputs.checked_values(declared, feed, choose_device("reference"))
    signature, sizes = signature_of(values), [n for x in values.values() for n in x.shape]
    inputs.check_sizes(declared, signature, sizes)
    env = ShapeEnv("inputs" if chosen.specialize else specialization_for(profile))
    policy = chosen.policy(declared)
    with using_env(env):
        tracer = Tracer(env, sizes, list(values.values()), lambda x: x.initial, policy, profile)
        traced, interface = tracer.trace(declared, signature)
        executable, _, _ = Lowering(traced, profile, policy, OverflowRecord()).assembled(profile)
    return Subject(target, profile, chosen.precision, declared, interface, executable, env.sizes)
