"""Each way to install xamq runs the main job, outside the checkout."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tarfile
import tempfile
import uuid
from pathlib import Path
from shutil import copy2

import pytest

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
ORDERS = """committed: two coffees
rolled back: a mistake
prepared: one cake
killed by signal 9
recovered and committed: order-3
received: two coffees
received: one cake
"""
BUILT = Path(os.environ["XAMQ_LIBRARY"]).parent
# Linking takes half as long without the debugging information of the static library.
STRIP = "-Wl,--strip-debug"
DEPENDENT = """[package]
name = "dependent"
edition = "2024"

[lib]
path = "plugin.rs"
crate-type = ["cdylib"]

[[bin]]
name = "program"
path = "program.rs"

[dependencies]
# Unused, but it gives `syn` the features that it has in the checkout, which spares 25 crates.
clap = {{ version = "4", features = ["derive", "env"] }}
libc = "0.2"
xamq = {{ git = "{url}", default-features = false }}

{profiles}
"""


def run(*command, cwd=None, input=None, **variables):
    environment = os.environ | variables
    for leads_into_the_checkout in ("PYTHONPATH", "XAMQ_LIBRARY"):
        environment.pop(leads_into_the_checkout, None)
    return subprocess.check_output(command, cwd=cwd, input=input, env=environment, text=True)


@pytest.fixture(autouse=True)
def _outside_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def make(*arguments):
    run("make", *arguments, f"PROFILE={BUILT.name}", cwd=ROOT)


@pytest.fixture
def cargo_variables():
    """A new target directory that holds the checkout's compiled dependencies, and none of xamq."""
    with tempfile.TemporaryDirectory(dir=BUILT.parent) as target:
        # Cargo rewrites its records in place, but replaces what it compiles, so that is linked.
        for part, copy in {".fingerprint": copy2, "build": copy2, "deps": os.link}.items():
            compiled, ours = BUILT.parent / "debug" / part, shutil.ignore_patterns("*xamq*")
            if compiled.exists():
                shutil.copytree(compiled, f"{target}/debug/{part}", copy_function=copy, ignore=ours)
        yield {
            "CARGO_TARGET_DIR": target,
            "CARGO_INCREMENTAL": "0",
            "CARGO_PROFILE_DEV_DEBUG": "false",
            "XAMQ_PROFILE": "debug",
        }


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("home") / ".local"
    make("install", f"PREFIX={prefix}")
    return prefix


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A git repository of the checkout as it is now, committed or not."""
    copy = tmp_path_factory.mktemp("git") / f"xamq-{uuid.uuid4().hex}"
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns("target", ".git"))
    identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    run("git", "init", "-q", cwd=copy)
    run("git", "add", ".", cwd=copy)
    run("git", *identity, "commit", "-q", "--no-gpg-sign", "-m", "Copy", cwd=copy)
    yield copy
    cargo_home = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo"))
    for cargos_clone in cargo_home.glob(f"git/*/{copy.name}-*"):
        shutil.rmtree(cargos_clone)


def check_c_program(program, *, shared, **variables):
    assert run(program, f"{program}-data", **variables) == ORDERS
    assert ("[libxamq.so.1]" in run("readelf", "-d", program)) == shared


def check_command(xamq):
    run(xamq, "send", "./data", "orders", input="tea\ncake\n")
    assert run(xamq, "receive", "./data", "orders", "--count", "2") == "tea\ncake\n"


def check_python_install(requirement, **variables):
    python = "venv/bin/python"
    run(sys.executable, "-m", "venv", "--without-pip", "venv")
    run(sys.executable, "-m", "pip", "--python", python, "install", requirement, **variables)
    assert run(python, shutil.copy(ROOT / "examples/python/hello.py", ".")) == "two coffees\n"
    assert list(Path("venv").rglob("xamq/py.typed"))


def check_cargo_install(*source, **variables):
    run("cargo", "install", "--debug", "--locked", "--root", "root", *source, **variables)
    check_command("root/bin/xamq")


# The four tests that compile xamq come first: each of the two workers starts with two tests.
def test_rust_as_a_git_dependency_without_features(repository, cargo_variables):
    shutil.copy(HERE / "dependent/program.rs", ".")
    shutil.copy(ROOT / "Cargo.lock", ".")
    Path("plugin.rs").write_text("pub use xamq::Connection;")
    profiles = re.findall(r"\[profile\.dev[^[]*", (ROOT / "Cargo.toml").read_text())
    manifest = DEPENDENT.format(url=repository.as_uri(), profiles="".join(profiles))
    Path("Cargo.toml").write_text(manifest)
    run("cargo", "build", **cargo_variables)
    built = Path(cargo_variables["CARGO_TARGET_DIR"], "debug")
    assert run(built / "program") == "two coffees\n"
    # The dependent's own shared library does not get xamq's SONAME.
    assert "libxamq" not in run("readelf", "-d", built / "libdependent.so")


def test_cargo_install_from_git(repository, cargo_variables):
    check_cargo_install("--git", repository.as_uri(), "xamq", **cargo_variables)


def test_pip_install_from_git(repository, cargo_variables):
    requirement = f"git+{repository.as_uri()}#subdirectory=bindings/python"
    check_python_install(requirement, **cargo_variables)


def test_cargo_install_from_the_package(repository, cargo_variables, tmp_path):
    run("cargo", "package", "--locked", "--no-verify", "--target-dir", tmp_path, cwd=repository)
    [crate] = Path("package").glob("*.crate")
    with tarfile.open(crate) as archive:
        archive.extractall(filter="data")
    check_cargo_install("--path", crate.stem, **cargo_variables)


@pytest.mark.parametrize("shared", [True, False])
def test_c_through_pkg_config(prefix, shared):
    query = ["pkg-config", "--cflags", "--libs", "xamq", *([] if shared else ["--static"])]
    flags = run(*query, PKG_CONFIG_PATH=f"{prefix}/lib/pkgconfig")
    if not shared:
        flags = flags.replace("-lxamq", "-l:libxamq.a")
    run("cc", ROOT / "examples/c/orders.c", "-o", "orders", *shlex.split(flags), STRIP)
    check_c_program("./orders", shared=shared, LD_LIBRARY_PATH=f"{prefix}/lib")


def test_the_readmes_program_builds_with_its_command(prefix):
    readme = (ROOT / "README.md").read_text()
    Path("hello.c").write_text(re.search(r"```c\n(.*?)```", readme, re.DOTALL)[1])
    run("sh", "-c", re.search(r"`(cc .*?)`", readme)[1], HOME=str(prefix.parent))
    run("./a.out")
    assert run(prefix / "bin/xamq", "receive", "./data", "orders") == "two coffees\n"


def test_c_through_cmake(prefix):
    shutil.copy(HERE / "cmake/CMakeLists.txt", ".")
    shutil.copy(ROOT / "examples/c/orders.c", ".")
    run("cmake", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}", LDFLAGS=STRIP)
    run("cmake", "--build", "build")
    check_c_program("build/shared", shared=True)
    check_c_program("build/static", shared=False)


def test_the_command_from_make_install(prefix):
    check_command(prefix / "bin/xamq")


def test_the_wheel(tmp_path):
    make("wheel", f"PACKAGE_DIR={tmp_path}")
    [wheel] = (tmp_path / "wheel").glob("xamq-*-py3-none-linux_*.whl")
    check_python_install(wheel)


def test_tests_and_demos_replace_no_release(monkeypatch):
    for from_the_calling_make in ("MAKEFLAGS", "PROFILE"):
        monkeypatch.delenv(from_the_calling_make, raising=False)
    plan = run("make", "--dry-run", "--always-make", "test", "demo", cwd=ROOT)
    assert not re.search(r"target/xamq[\w-]*\.jar", plan)
    [install] = re.findall(r"install:install-file.*", plan)
    assert re.search(r"-Dversion=\S+-test$", install)
    assert "--release" in run("make", "--dry-run", "test", "install-jar", cwd=ROOT)
