site_name: jaxrec
site_description: Top-k recommendation with variational autoencoders, in JAX and Flax
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false
validation:
  anchors: warn
  omitted_files: warn
markdown_extensions:
  - pymdownx.superfences
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            members_order: source
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            docstring_options:
              warn_unknown_params: false
              warn_missing_types: false
nav:
  - Start here: index.md
  - Guides:
      - From an export to served lists: serving.md
      - Reproducing and extending the papers: research.md
      - The losses in your own JAX code: jax.md
  - Using jaxrec:
      - data.md
      - schema.md
      - models.md
      - future.md
      - cold-start.md
      - updates.md
      - text.md
      - comparing.md
      - extending.md
  - Reference:
      - cli.md
      - python.md
      - http.md
      - api.md
      - format.md
  - Measurements:
      - results.md
      - papers.md
      - speed.md
      - scale.md
  - Development:
      - architecture.md
      - development.md
