"""docs/api.md leaves nothing public out."""

import inspect
import re

import pytest

import leaselock
from tests.support.web import ROOT


def own_members(cls):
    bases = [base for base in cls.__mro__ if base.__module__.startswith("leaselock")]
    return {name: member for base in bases for name, member in vars(base).items()}


@pytest.mark.parametrize("exported", leaselock.__all__)
def test_the_reference_names_every_member_and_argument(exported):
    public, names = getattr(leaselock, exported), {exported}
    if inspect.isclass(public):
        for name, member in own_members(public).items():
            if not name.startswith("_"):
                names.add(name)
                if inspect.isfunction(member):
                    names |= inspect.signature(member).parameters.keys() - {"self"}
    code = re.findall(r"`([^`\n]+)`", (ROOT / "docs" / "api.md").read_text(encoding="utf-8"))
    assert not names - set(re.findall(r"\w+", " ".join(code)))
