"""Full-Duplex-Bench v1 and v1.5 (arXiv 2503.04721 and 2507.23159): its figures, and corrected ones."""
