# Build with `uv run --group docs .ci/docs`, which also checks the result. Add `serve` to preview.
site_name: mcframework
site_description: Typed Monte Carlo reinforcement learning in Python.
exclude_docs: hooks/

nav:
  - Start: index.md
  - Tutorial: tutorial.md
  - Textbook figures: textbook.md
  - Glossary: glossary.md
  - Bring a problem:
      - Bring your own task: guides/environment.md
      - Large and continuous tasks: guides/simulator.md
      - Gymnasium: guides/gymnasium.md
      - Models and exact solutions: guides/models.md
      - Logged episodes: guides/logs.md
  - Learn and compare:
      - Choosing a method: guides/choosing.md
      - Give a policy: guides/fixed-policies.md
      - Uncertainty: guides/uncertainty.md
      - Comparing policies: guides/comparing.md
      - Sweeps and clusters: guides/sweeps.md
      - Saving and resuming: guides/saving.md
      - Plots: guides/plots.md
      - Command line: guides/command-line.md
  - Add a component:
      - Write a policy: guides/policy.md
      - Write an estimator: guides/estimator.md
      - Write an agent: guides/agent.md
      - What compiles: compiling.md
  - Reference:
      - reference/index.md
      - Training and results: reference/training.md
      - Agents: reference/agents.md
      - Policies and schedules: reference/policies.md
      - Estimators: reference/estimators.md
      - Returns: reference/returns.md
      - Environments: reference/environments.md
      - Solving and evaluating: reference/evaluation.md
      - Protocols: reference/protocols.md
      - Plots: reference/plot.md
      - Testing: reference/testing.md
      - Types in signatures: reference/types.md
  - Project:
      - Performance: performance.md
      - Architecture: architecture.md
      - Changelog: changelog.md

theme:
  font: false
  logo: assets/icon.svg
  favicon: assets/icon.svg
  features:
    - content.code.copy
    - navigation.footer
    - navigation.indexes
    - navigation.sections
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      toggle: { icon: lucide/moon, name: Switch to dark mode }
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      toggle: { icon: lucide/sun, name: Switch to light mode }

extra_css: [assets/katex/katex.min.css, assets/site.css]
extra_javascript: [assets/katex/katex.min.js, assets/maths.js, assets/copy.js]

markdown_extensions:
  - admonition
  - attr_list
  - tables
  - toc: { permalink: true, toc_depth: 3 }
  - pymdownx.arithmatex: { generic: true }
  - maths # docs/hooks/maths.py
  - pymdownx.highlight
  - pymdownx.superfences:
      # docs/hooks/examples.py runs these fences with markdown-exec.
      custom_fences:
        - name: python
          class: python
          validator: !!python/name:examples.validator
          format: !!python/name:examples.formatter
        - name: console
          class: console
          validator: !!python/name:examples.validator
          format: !!python/name:examples.formatter

plugins:
  - search
  - markdown-exec: { languages: [pycon] }
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_section_style: list
            extensions: [signatures]
            filters: ["!^_"]
            heading_level: 2
            line_length: 76
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_overloads: false
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            signature_crossrefs: true
