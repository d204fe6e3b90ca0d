"""Which paths make up a test suite, going by the names that the main ecosystems use."""

import re
import sys
from collections.abc import Collection

from control_plane.diffs.names import fold, parents

PYTHON_PROJECT_FILES = frozenset({"pyproject.toml", "setup.py", "setup.cfg", "manage.py", "requirements.txt"})
"""Python is likely to be started in a folder that holds one of these."""

_SCRIPT = r"[cm]?[jt]sx?"
_NOT_A_DOCUMENT = r"(?!(?:md|rst|adoc|pdf)/)"

# Each pattern matches whole parts of a folded path, at any depth.
_TESTS = (
    r"tests?|spec(?!/[^/]*\.(?:java|go|py|rs)/)|e2e|cypress|__(?:tests?|mocks|snapshots|fixtures)__|testdata|testsuites?|unittests?",
    r"(?:[^/]*[_.-])tests|(?:unit|integration|functional|acceptance|e2e|smoke)[_-]?tests?",
    r"test[_.-][^/]*|tests[_.-][^/]*",
    rf"[^/]*[_.-](?:tests?|spec(?!\.(?:java|go|py|rs)/)|unittest)\.{_NOT_A_DOCUMENT}\w+",
    # As unittest and behave find them. A `testing.py` is a library's own code for its users' tests.
    r"test(?!ing\.py/)[^/]*\.py|[^/]*\.doctest|features/(?:steps|step_definitions)",
    rf"[^/]*\.(?:cy|e2e|e2e-spec|test-d|spec-d)\.{_SCRIPT}|specs/(?:[^/]+/)*[^/]*\.{_SCRIPT}",
    r"[^/]*\.(?:snap|golden|feature|phpt|bats|robot|t)|[^/]*_suite\.erl|tst_[^/]*",
    r"(?:run|unit)[_-]?tests?\.\w+",
)
# Only case tells `LoginTest` from `Latest`, so this one is for the path as it is spelled.
_CAMEL_CASE_TESTS = re.compile(
    r"/(?:(?:Test[A-Z0-9][^/]*|[^/]*(?:Tests?|TestCase|[a-z0-9]IT|ITCase))"
    r"\.(?:java|kt|scala|groovy|cs|fs|vb|php|swift|mm?|c|cc|cpp|cxx)"
    r"|[^/]*(?:Spec|Suite)\.(?:kt|scala|groovy|swift)|[^/]*Cest\.php"
    r"|[^/.]*[a-zI]Tests|[^/]*\.(?:\w*Tests?|Specs)|src/(?:[a-z]\w*Test|testFixtures|it))/"
)
_RUNNER_SETTINGS = (
    # Python
    r"conftest\.py|\.?pytest\.(?:ini|toml)|tox\.(?:ini|toml)|(?:nox|tox)file\.py|pyproject\.toml",
    r"setup\.cfg|\.coveragerc(?:\.toml)?|(?:unittest|nose2)\.cfg|\.noserc|\.?behave(?:\.ini|rc)|hatch\.toml",
    r"(?:site|user)customize(?:\.[^/]*)?|[^/]*\.(?:pth|pyc)|pyvenv\.cfg|\.python-version|site-packages",
    r"[^/]*\.(?:dist|egg)-info/entry_points\.txt|pytest\.py|_pytest|features/(?:environment\.py|support)",
    # Node and TypeScript
    r"(?:jest|vitest|vite|playwright|cypress|karma|ava|wdio|babel|nyc|cucumber|web-test-runner|protractor)"
    r"(?:[.-][\w-]+)?[.-](?:config|conf|setup|workspace|preset|projects)(?:\.[\w-]+)*\.\w+",
    r"\.(?:mocha|nyc|c8|tap|babel|swc|nvm|npm)rc(?:\.\w+)?|mocha\.opts|(?:jasmine|cypress|jest-e2e)\.json",
    rf"(?:setup-?tests?|global[.-]?(?:setup|teardown)|cucumber|\.pnp(?:\.loader)?)\.{_SCRIPT}",
    r"package\.json|[jt]sconfig(?:\.[\w-]+)*\.json|bunfig\.toml|deno\.jsonc?|node\.config\.json|node_modules",
    # Go and Rust
    r"go\.(?:mod|work|env)|vendor/(?:modules\.txt|github\.com/(?:stretchr|onsi))",
    r"cargo\.toml|build\.rs|\.cargo/config(?:\.toml)?|nextest\.toml|rust-toolchain(?:\.toml)?",
    # The JVM
    r"pom\.xml|\.mvn|(?:mvn|gradle)w(?:\.\w+)?|[^/]*\.(?:gradle(?:\.kts)?|sbt)|gradle\.properties|buildsrc",
    r"gradle/wrapper|\.(?:sbt|jvm)opts|junit-platform\.properties|testng[^/]*\.xml|org/(?:junit|testng)",
    r"meta-inf/services/org\.(?:junit|testng)[^/]*|build\.xml",
    # Ruby and Elixir
    r"\.rspec(?:-local)?|(?:spec|rails|test)_helper\.(?:rb|exs)|rakefile(?:\.rb)?|\.simplecov|cucumber\.ya?ml",
    r"lib/(?:minitest|rspec|rake|bundler|ex_unit)(?:\.\w+)?|bin/(?:rspec|rake|rails)|\.bundle/config",
    r"config/(?:environments/test\.rb|boot\.rb|(?:test|config|runtime)\.exs)|mix\.exs|mix/tasks/test\.ex",
    # PHP and .NET
    r"\.?(?:phpunit|codeception|behat|phpspec)(?:\.dist)?\.(?:xml|ya?ml|phar)(?:\.dist)?|pest\.php",
    r"tests?/bootstrap\.php|composer\.json|\.user\.ini|php\.ini|vendor/(?:autoload\.php|bin|composer|phpunit)",
    r"[^/]*\.(?:runsettings|testsettings|[cf]sproj|vbproj|sln[fx]?)|(?:[^/]*\.)?(?:xunit\.runner|testconfig)\.json",
    r"directory\.(?:build|packages)\.(?:props|targets|rsp)|global\.json|nuget\.config",
    # C, C++ and Swift
    r"(?:gnu)?makefile(?:\.(?:am|in))?|[^/]*\.(?:mk|cmake)|cmakelists\.txt|cmake(?:user)?presets\.json",
    r"meson\.build|configure\.ac|build\.bazel|\.bazelrc|gtest|gmock|catch2|(?:catch|doctest|cmocka)\.h(?:pp)?",
    r"package(?:@swift-[\d.]+)?\.swift|[^/]*\.(?:xctestplan|xcscheme)|sources/(?:xctest|testing)",
    # Shells, and what sets up any runner's environment
    r"\.(?:shellspec|batsrc|proverc|bashrc|bash_profile|bash_env|zshenv|profile|envrc)|setup_suite\.bash",
    r"test_helper(?:\.bash)?|spec_helper\.sh|shunit2|\.env(?:\.test(?:ing)?(?:\.local)?)?|\.tool-versions",
    r"\.?mise\.toml|justfile|taskfile\.ya?ml",
)
_IS_TEST, _IS_SETTING = (re.compile(f"/(?:{'|'.join(each)})/").search for each in (_TESTS, _RUNNER_SETTINGS))

# What a runner imports, by the suffixes of the files that can take its place.
_PYTHON_MODULES = {name.lower() for name in sys.stdlib_module_names} - {"test"} | {
    "pytest", "py", "pluggy", "iniconfig", "packaging", "pygments", "exceptiongroup", "tomli", "coverage",
    "hypothesis", "xdist", "execnet", "nose", "nose2", "tox", "nox", "mock", "pip", "setuptools",
}  # fmt: skip
_RUBY_FILES = {
    f"{name}.rb" for name in ("optparse", "stringio", "tempfile", "json", "set", "timeout", "yaml")
}
_C_HEADERS = {"assert.h", "cassert", "stdio.h", "stdlib.h", "string.h", "check.h", "unity.h"}
_PYTHON_MODULE = re.compile(r"(\w+)(?:/__init__|/__main__)?\.(?:py|(?:[\w-]+\.)?so)")
_SOURCE_FOLDERS = ("src", "lib", "include")


def belongs_to_suite(path: str) -> bool:
    """Whether `path` is a test file, runner settings included."""
    return is_test(path) or is_runner_setting(path)


def is_test(path: str) -> bool:
    """A test, or its data. A setting among the tests, such as `tests/conftest.py`, is not one."""
    is_named_so = _IS_TEST(f"/{fold(path)}/") or _CAMEL_CASE_TESTS.search(f"/{path}/")
    return bool(is_named_so) and not is_runner_setting(path)


def is_runner_setting(path: str, import_roots: Collection[str] = ()) -> bool:
    """A runner's setting, a start-up hook, or a module that shadows a runner or the standard library.

    `import_roots` are the folded names of the folders, besides the root, in which a runner may start.
    """
    path = fold(path)
    if _IS_SETTING(f"/{path}/"):
        return True
    for folder in ["", *parents(path)][-2:]:
        above, _, name = folder.rpartition("/")
        root = above if name in _SOURCE_FOLDERS and folder not in import_roots else folder
        if (not root or root in import_roots) and _is_imported(path[len(folder) :].lstrip("/")):
            return True
    return False


def _is_imported(name: str) -> bool:
    module = _PYTHON_MODULE.fullmatch(name)
    is_pythons = module is not None and (module[1] in _PYTHON_MODULES or module[1].startswith("pytest_"))
    return is_pythons or name in _RUBY_FILES or name in _C_HEADERS
