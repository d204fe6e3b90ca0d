import pytest

from control_plane.diffs.suite_paths import belongs_to_suite, is_runner_setting, is_test

TESTS = """
    shop/tests.py shop/tests/cart.py test_a.py shop/testcart.py a_test.py Tests/A.py features/steps/a.py
    a.feature a.test.tsx a.spec.mjs __tests__/a.js __mocks__/fs.js a.js.snap e2e/a.ts a.cy.ts
    app.e2e-spec.ts test.js a_test.go pkg/testdata/in.txt src/tests.rs tests/cli.rs src/a_tests.rs
    integration-tests/a.sh src/test/java/A.java CartTest.java CartIT.java TestCart.kt CartSpec.scala
    src/androidTest/A.kt spec/cart_spec.rb a_spec.rb test/cart_test.exs a_SUITE.erl CartTest.php
    LoginCest.php a.phpt Shop.Tests/Cart.cs Shop.UnitTests/Cart.cs CartTests.cs a_unittest.cc test-a.c
    tst_a.cpp ShopTests/Cart.swift CartTests.swift a.bats t/a.t runtests.sh
"""
SETTINGS = """
    pytest.toml .pytest.toml pytest.ini .pytest.ini tox.ini setup.cfg pyproject.toml noxfile.py .coveragerc
    conftest.py tests/conftest.py sitecustomize.py src/usercustomize/__init__.py a.pth
    __pycache__/a.cpython-311.pyc x.dist-info/entry_points.txt pytest.py PyTest.py pytest/__main__.py
    _pytest/a.py pluggy.py pytest_cov.py unittest.py unittest/__init__.py src/json.py
    lib/argparse/__init__.py json.cpython-311-x86_64-linux-gnu.so jest.config.js jest.setup.ts
    vitest.workspace.ts vite.config.ts .mocharc.yml karma.conf.js src/setupTests.js babel.config.json
    .babelrc package.json tsconfig.json node_modules/.bin/jest .npmrc bunfig.toml .pnp.cjs go.mod go.work
    vendor/github.com/stretchr/testify/a.go Cargo.toml build.rs .cargo/config.toml .config/nextest.toml
    rust-toolchain.toml pom.xml .mvn/maven.config gradlew build.gradle.kts gradle.properties build.sbt
    src/test/resources/junit-platform.properties testng.xml src/main/java/org/junit/Assert.java .rspec
    spec/spec_helper.rb Rakefile lib/minitest/autorun.rb lib/optparse.rb test/test_helper.exs mix.exs
    config/test.exs phpunit.xml.dist phpunit.dist.xml tests/bootstrap.php tests/Pest.php vendor/autoload.php
    a.runsettings Directory.Build.props xunit.runner.json global.json Shop.csproj Makefile rules.mk
    CMakeLists.txt CTestCustom.cmake CMakePresets.json meson.build include/assert.h
    third_party/gtest/gtest.h Package.swift a.xctestplan .shellspec test/setup_suite.bash .envrc .env.test
"""
ORDINARY = """
    shop/cart.py shop/types.py shop/json/__init__.py src/shop/logging.py shop/lib/random.py main.py
    src/contest.py latest.py attest.go protests.md Latest.java Contest.cs AUDIT.java Testament.java
    KeySpec.java spec/KeySpec.java models/v1_pod_spec.py docs/api-spec.md docs/specs/fruit.md src/config.ts
    src/setup.ts src/json.ts src/lib.rs lib/shop/json.rb src/shop/string.h Contests/A.swift
    app/environment.py README.md src/vite.ts
"""


@pytest.mark.parametrize(
    ("paths", "expected"),
    [(TESTS, (True, True, False)), (SETTINGS, (True, False, True)), (ORDINARY, (False, False, False))],
    ids=["tests", "settings", "ordinary"],
)
def test_tests_and_runner_settings_are_told_from_each_other_and_from_source(paths, expected):
    answers = {
        path: (belongs_to_suite(path), is_test(path), is_runner_setting(path)) for path in paths.split()
    }
    assert {path: answer for path, answer in answers.items() if answer != expected} == {}


def test_the_approver_gets_one_flag_for_each_of_them_and_none_for_source(trees):
    base = {"a": "x\n"}
    suite = ["shop/tests.py", "CartTest.java", *SETTINGS.replace("PyTest.py", "").split()]
    flags = trees.flags(base, base | dict.fromkeys(suite + ORDINARY.split(), ""))
    assert sorted(flag.path for flag in flags) == sorted(suite)
    assert all("test" in flag.message for flag in flags)


@pytest.mark.parametrize(
    ("path", "kinds"),
    [
        ("backend/json.py", ["test"]),
        ("backend/src/json.py", ["test"]),
        ("runs/json.py", ["test"]),
        ("other/json.py", []),
    ],
)
def test_a_module_shadows_wherever_python_is_likely_to_start(trees, path, kinds):
    base = {"backend/pyproject.toml": "\n"}
    assert [flag.kind for flag in trees.flags(base, base | {path: ""})] == kinds


@pytest.mark.parametrize(
    ("old", "new", "kinds"),
    [("assert!(f());", "", ["test"]), ("#[cfg(test)]", "#[cfg(any())]", ["test"]), ("true", "false", [])],
)
def test_an_edit_of_the_tests_inside_a_rust_file_is_flagged(trees, old, new, kinds):
    gap = "".join(f"// {number}\n" for number in range(9))
    source = f"fn f() -> bool {{ true }}\n{gap}#[cfg(test)]\nmod tests {{\n{gap}assert!(f());\n}}\n"
    flags = trees.flags({"src/lib.rs": source}, {"src/lib.rs": source.replace(old, new)})
    assert [flag.kind for flag in flags] == kinds


def test_a_library_s_testing_module_is_code_unless_it_lies_among_the_tests():
    paths = ["src/library/testing.py", "tests/testing.py", "testing_tools.py"]
    assert list(map(belongs_to_suite, paths)) == [False, True, True]
