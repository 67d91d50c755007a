"""MLflow, which mirrors the store's trainings and models."""
