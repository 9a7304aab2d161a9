site_name: mnl-gym
site_description: Environments, algorithms and log analysis for multinomial logit assortment bandits
use_directory_urls: false  # so that the site also opens from a folder

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default}
    - {media: "(prefers-color-scheme: dark)", scheme: slate}

nav:
  - Home: index.md
  - tutorial.md
  - Simulating:
      - environments.md
      - agents.md
      - adaptive.md
      - rl.md
      - experiments.md
      - results.md
  - Your own:
      - writing-an-agent.md
      - writing-an-environment.md
  - Real shops:
      - logs.md
      - deciding.md
      - live.md
  - The papers:
      - sources.md
      - paper-tables.md
      - confidence.md
      - sup-linear-mnl-fast.md
      - bibliography.md
  - API reference:
      - api/experiments.md
      - api/environments.md
      - api/agents.md
      - api/toolkit.md
      - api/logs.md
      - api/model.md
  - The project:
      - limits.md
      - performance.md
      - architecture.md

validation:
  anchors: warn
  nav: {omitted_files: warn}

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            extensions: [griffe_sphinx]  # reads the `#:` comments on fields
            docstring_section_style: list
            filters: ["!^_", "^__call__$"]
            members_order: source
            merge_init_into_class: true
            preload_modules: [mnl_gym]
            separate_signature: true
            show_bases: false
            show_if_no_docstring: true
            show_root_heading: true
            show_source: false
