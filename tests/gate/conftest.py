import json

import pytest

from interop.sharing.cl import devices, loader


@pytest.fixture
def project(tmp_path, profiles_toml):
    (tmp_path / "interop.toml").write_text(profiles_toml)
    return tmp_path


@pytest.fixture(scope="session")
def profiles_toml(fault_layer):
    """Each profile has the best driver alone, so that a broken one has no stand-in."""
    driver = str(loader.driver_library(devices.candidates(None)[0].platform))

    def faulty(fault, **more):
        return {"OPENCL_LAYERS": str(fault_layer), "FAULT": fault} | {
            f"FAULT_{key.upper()}": value for key, value in more.items()
        }

    profiles = {
        "good": {},
        "softpipe": {"GALLIUM_DRIVER": "softpipe", "LIBGL_ALWAYS_SOFTWARE": 1},
        "slow": faulty("wait", kernel="wave", amount=100),
        "slow-finish": faulty("wait", at="finish", amount=70),
        "copying": faulty("copy", at="write", amount=80),
        "capped": faulty("vsync", amount=24),
        "missed": {"LD_LIBRARY_PATH": ".:$LD_LIBRARY_PATH"},
        "idle": faulty("drop", kernel="wave"),
        "crashing": faulty("crash", kernel="wave"),
        "hanging": faulty("hang", kernel="wave"),
        "dead": faulty("crash"),
        "absent": {"OCL_ICD_VENDORS": "nowhere/pocl.icd"},
        "ignored": {"OPENCL_LAYERS": "interop.toml"},
    }
    tables = (
        f"[drivers.{name}.env]\n"
        + "".join(
            f"{key} = {json.dumps(value)}\n" for key, value in ({"OCL_ICD_VENDORS": driver} | env).items()
        )
        for name, env in profiles.items()
    )
    return "".join(tables) + '[drivers.second]\npython = "venv/bin/python"\n'
