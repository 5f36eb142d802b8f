# The tools are those that scripts/setup --tests puts in .venv, so a commit is held to the same versions as CI.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: .venv/bin/ruff check --fix --force-exclude
        language: system
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: .venv/bin/ruff format --force-exclude
        language: system
        types: [python]
      - id: clang-format
        name: clang-format
        entry: .venv/bin/clang-format -i
        language: system
        files: ^(probe|examples|tests/programs)/.*\.[ch]$
      - id: mypy
        name: mypy
        entry: .venv/bin/mypy
        language: system
        files: ^interop/
        pass_filenames: false
      - id: lint-imports
        name: imports point one way
        entry: .venv/bin/lint-imports
        language: system
        files: ^interop/
        pass_filenames: false
