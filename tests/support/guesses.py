"""Catching a -1 in the shape of an empty tensor, which could stand for any extent."""

from clarinet.ir import shapes


def forbid_guesses(monkeypatch):
    resolve = shapes.resolve_reshape

    def strictly(source, wanted):
        assert -1 not in wanted or 0 not in wanted, f"{wanted} is a guess for {source}"
        return resolve(source, wanted)

    monkeypatch.setattr(shapes, "resolve_reshape", strictly)
