import importlib.util
import os

import pytest

from pitchsense.common import kernel_cache
from pitchsense.common.jit import kernel
from pitchsense.common.kernel_cache import KernelCache
from pitchsense.pipeline.stage_registry import STAGES

SOURCE = """from pitchsense.common.jit import kernel

@kernel("i8(i8)")
def add_increment(number):
    return number + {}
"""


def clear_source_caches():
    kernel_cache._scan_source.cache_clear()
    kernel_cache.compute_source_hash.cache_clear()


def double_number(number):
    return 2 * number


@pytest.fixture
def load_kernel(tmp_path, monkeypatch):
    """A function that reimports a module. It returns the kernel's result for 1, and whether it was a cache hit."""
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "configured"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))

    def import_and_call(increment=1):
        (tmp_path / "module.py").write_text(SOURCE.format(increment))
        clear_source_caches()
        spec = importlib.util.spec_from_file_location(__name__, tmp_path / "module.py")
        spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
        return module.add_increment(1), bool(module.add_increment.stats.cache_hits)

    return import_and_call


def test_kernel_is_compiled_once_for_each_source(load_kernel):
    results = [load_kernel(increment) for increment in (1, 1, 20, 20)]
    assert results == [(2, False), (2, True), (21, False), (21, True)]


@pytest.mark.parametrize("intact_fraction", [0, 0.5], ids=["empty", "zeroed second half"])
def test_kernel_is_recompiled_if_cache_file_is_corrupt(load_kernel, tmp_path, intact_fraction):
    load_kernel()
    [file] = tmp_path.rglob("*.nbc")
    content = file.read_bytes()
    intact_bytes = int(intact_fraction * len(content))
    file.write_bytes(content[:intact_bytes].ljust(int(2 * intact_fraction * len(content)), b"\0"))
    assert [load_kernel(), load_kernel()] == [(2, False), (2, True)]


def test_cache_falls_back_to_temporary_directory_unless_others_can_write_to_it(load_kernel, tmp_path):
    for name in ("configured", "home"):
        (tmp_path / name).touch()  # Not even root can create a directory under a file.
    assert [load_kernel(), load_kernel()] == [(2, False), (2, True)]
    (tmp_path / f"pitchsense-kernels-{os.getuid()}").chmod(0o777)
    assert load_kernel() == (2, False)


@pytest.mark.parametrize(
    "statement",
    [
        "from pitchsense.outer.inner.part import function",
        "from pitchsense.outer.inner.part import (\n    function,\n)",
        "from pitchsense.outer.inner import other, part",
        "from pitchsense.outer.inner import (\n    other,\n    part as alias,\n)",
        "import pitchsense.outer.inner.part",
        "from pitchsense.outer.cyclic import function",
    ],
)
def test_source_hash_changes_with_imported_file(tmp_path, monkeypatch, statement):
    monkeypatch.setattr(kernel_cache, "_PACKAGE_DIRECTORY", tmp_path)
    (package := tmp_path / "outer" / "inner").mkdir(parents=True)
    (package / "other.py").touch()
    (package.parent / "cyclic.py").write_text("from pitchsense import root\nfrom pitchsense.outer.inner import part\n")
    (tmp_path / "root.py").write_text(f"{statement}\n")
    hashes = set()
    for source in ("old", "new"):
        (package / "part.py").write_text(source)
        clear_source_caches()
        hashes.add(kernel_cache.compute_source_hash(tmp_path / "root.py"))
    assert len(hashes) == 2


def test_deferred_kernel_loads_on_first_call_without_compiling(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(KernelCache, "eager_sources", set())
    compiled, deferred = (kernel("i8(i8)")(double_number) for _ in range(2))
    assert (len(compiled.overloads), len(deferred.overloads)) == (1, 0)
    with pytest.raises(TypeError, match="No matching definition"):
        deferred("text")
    assert deferred(21) == 42
    assert not deferred.stats.cache_misses


@pytest.mark.parametrize("stage_name", STAGES)
def test_eager_sources_include_module_of_stage(monkeypatch, stage_name):
    monkeypatch.setattr(KernelCache, "eager_sources", None)
    kernel_cache.defer_kernels_outside_stage(stage_name)
    class_statement = f"class {stage_name.title().replace('_', '')}("
    assert any(class_statement in path.read_text("utf-8") for path in KernelCache.eager_sources)


def test_eager_sources_include_only_dependencies_of_stage(monkeypatch):
    monkeypatch.setattr(KernelCache, "eager_sources", None)
    kernel_cache.defer_kernels_outside_stage("ball_filter")
    assert "hypothesis_generation" in {path.stem for path in KernelCache.eager_sources}
    assert not any(
        path.is_relative_to(kernel_cache._PACKAGE_DIRECTORY / "vision") for path in KernelCache.eager_sources
    )
    kernel_cache.defer_kernels_outside_stage("")
    assert KernelCache.eager_sources == set()
