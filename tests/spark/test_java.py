import pytest

from mapwatch import SetupError
from mapwatch.spark import java
from mapwatch.spark.jars import delta_jars


def install(home, version):
    """A launcher that reports its properties as Java does."""
    launcher = home / "bin/java"
    launcher.parent.mkdir(parents=True)
    properties = f"    java.home = {home}\n    java.specification.version = {version}"
    launcher.write_text(f"#!/bin/sh\necho '{properties}' >&2\n")
    launcher.chmod(0o755)
    return home


def test_java_home_comes_before_the_path(tmp_path, monkeypatch):
    monkeypatch.setenv("JAVA_HOME", str(install(tmp_path / "my jdk", 25)))
    monkeypatch.setenv("PATH", str(install(tmp_path / "other", 17) / "bin"))
    assert java.find_java() == tmp_path / "my jdk"


@pytest.mark.parametrize("version", ["1.8", "11", "24", None])
def test_an_unsupported_or_absent_java_home_is_passed_over(tmp_path, monkeypatch, version):
    if version:
        install(tmp_path / "unfit", version)
    monkeypatch.setenv("JAVA_HOME", str(tmp_path / "unfit"))
    monkeypatch.setenv("PATH", str(install(tmp_path / "other", 17) / "bin"))
    assert java.find_java() == tmp_path / "other"


def test_without_java_the_message_gives_commands(tmp_path, monkeypatch):
    monkeypatch.setattr(java, "_launchers", lambda: [install(tmp_path, 11) / "bin/java"])
    with pytest.raises(SetupError, match="apt-get install openjdk-25"):
        java.find_java()


def test_jars_can_come_from_a_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("MAPWATCH_JARS", str(tmp_path))
    with pytest.raises(SetupError, match="holds no jar"):
        delta_jars()
    (tmp_path / "delta.jar").touch()
    assert delta_jars() == [tmp_path / "delta.jar"]
