"""A scratch project in which a test runs the real program."""

import json
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Fields = dict[str, Any]
Rows = list[tuple[Any, ...]]


@dataclass
class Project:
    root: Path
    program: Path
    library: Path
    extensions: Path
    targets: dict[str, Fields] = field(default_factory=dict)

    def write(self, files: dict[str, str]) -> None:
        for name, text in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)

    def target(self, name: str = "dev", **fields: Any) -> None:
        """Adds a target that can fetch no extension."""
        offline = {
            "extension_directory": str(self.extensions),
            "custom_extension_repository": str(self.extensions),
            "autoinstall_known_extensions": False,
        }
        # One thread by default: DuckLake 1.5.5 may crash when transactions make tables at once.
        self.targets[name] = {"type": "duckdb", "config_options": offline, **fields}
        profile = {"pond": {"target": "dev", "outputs": self.targets}}
        self.write({"profiles.yml": json.dumps(profile, indent=2)})

    def run(self, *arguments: str, code: int = 0) -> str:
        done = self.start(*arguments)
        output = done.stdout + done.stderr
        assert done.returncode == code, output
        return output

    def start(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        environment = {
            "PATH": str(Path(sys.executable).parent),
            "HOME": str(self.root),
            "LD_LIBRARY_PATH": str(self.library),
            "AWS_EC2_METADATA_DISABLED": "true",
            "NO_COLOR": "1",
            "TZ": "UTC",
        }
        return subprocess.run(
            [self.program, *arguments],
            cwd=self.root,
            env=environment,
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )

    def rows(self, query: str, target: str = "dev") -> Rows:
        """Sorted. A process of its own reads them, so they are what was committed."""
        done = self.start(
            *("show", "--quiet", "--output", "json", "--limit", "-1"),
            *("--target", target, "--inline", query),
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return sorted(tuple(row.values()) for row in json.loads(done.stdout)["show"])
