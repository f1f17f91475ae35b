"""The drivers that move the sample clock."""
