"""One check's verdict, under the `strict` or the `paper` profile."""
