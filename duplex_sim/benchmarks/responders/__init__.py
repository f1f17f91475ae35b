"""A responder gives one response to one request. It is what the question-and-answer benchmarks test."""
