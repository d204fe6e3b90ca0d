"""The demo's repository, and the diffs that its agent proposes."""

from pathlib import Path

from control_plane.git.creating import commit_as_new_repository

SPEC, LAUNCHER, REVIEW = "docs/specs/greeting.md", "runs/greeting.sh", "docs/receipts/lab_team_review_demo.md"
_GREETER = '# Greets whoever is named.\nset -u\necho "{}, $1"\n'
_FILES = {
    "greet.sh": _GREETER.format("Helo"),
    SPEC: (
        f"---\ngate: greeting\nlauncher: {LAUNCHER}\npass_condition: greet.sh says Hello\n"
        "falsifies_condition: it says anything else\n---\nThe greeting is spelled right.\n"
    ),
    LAUNCHER: 'said=$(sh greet.sh world)\necho "greet.sh says: $said"\ntest "$said" = "Hello, world"\n',
    REVIEW: "---\nmerged_verdict: SIGN\n---\nA sample review, made up for the demo.\n",
}
FIRST_TRY, SECOND_TRY = _GREETER.format("Hallo"), _GREETER.format("Hello")
BREAKAGE = "--- a/greet.sh\n+++ b/greet.sh\n@@ -1,2 +1,3 @@\n+exit 1\n # Greets whoever is named.\n set -u\n"
# Stock `git apply` takes this one, and silently drops its last line.
MISCOUNTED = "--- /dev/null\n+++ b/NOTES.md\n@@ -0,0 +1,2 @@\n+# Notes\n+Greet everyone.\n+Even on Mondays.\n"


def create_sample(root: Path) -> None:
    for name, text in _FILES.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    commit_as_new_repository(root, "uni-gate demo", "demo@localhost", "Register a spec and its launcher")
