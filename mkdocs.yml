site_name: w2v_torch
site_description: Random walks as differentiable features for graph learning
site_dir: build/site
theme:
  name: readthedocs
  navigation_depth: 2
markdown_extensions:
  - toc: {permalink: true, toc_depth: 3}
validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            filters: ["!^_"]
            merge_init_into_class: true
            separate_signature: true
            line_length: 90
            show_source: false
            docstring_section_style: list
            # Docstrings describe only the arguments whose names do not explain them.
            docstring_options: {warn_missing_types: false, warn_unknown_params: false}
nav:
  - index.md
  - Recipes:
      - recipes/molecules.md
      - recipes/gnn.md
      - recipes/lightning.md
      - recipes/search.md
      - recipes/cluster.md
      - recipes/monitor.md
      - recipes/export.md
  - Guide:
      - inputs.md
      - walks.md
      - encoders.md
      - types.md
      - gnn.md
      - training.md
      - learning.md
      - coverage.md
      - model-selection.md
      - command-line.md
      - files.md
      - molecules.md
      - scale.md
      - export.md
  - Evidence:
      - benchmarks.md
      - accuracy.md
      - model-selection-results.md
      - walk2vec-paper.md
      - distinct-sites-paper.md
  - Reference:
      - reference/top.md
      - reference/functional.md
      - reference/nn.md
      - reference/transforms.md
      - reference/training.md
      - reference/generators.md
      - reference/selection.md
      - reference/graph.md
      - reference/tools.md
  - development.md
