"""The paper's network, its compiled scan, and its training."""
