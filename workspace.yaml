load_from:
  - python_module: lob_pipeline.definitions
